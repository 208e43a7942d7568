/* The GPU's side of a region's call: its device time and its NVTX range. The lanes of a route share
 * one. Only the lanes' thread may call these. */
#ifndef SP_GPU_CALLS_H
#define SP_GPU_CALLS_H

#include "runtime/record/routes.h"

/* These two may run a binding's code, so the route is void afterwards. */

/* Before the lanes enter the region. Returns NULL, or a call to pass to sp_gpu_call_attach(). */
struct sp_gpu_call *sp_gpu_call_begin(const struct sp_route *route, int region);

/* Before the lanes leave it. Returns whether it has waited for the device. */
bool sp_gpu_call_end(const struct sp_route *route, int region);

/* Gives the call to the lanes that have `opened` it. `call` and `route` may be NULL. */
void sp_gpu_call_attach(struct sp_gpu_call *call, const struct sp_route *route, const bool *opened);

/* For the calls that this thread begins from now on. NULL is the default. */
void sp_gpu_calls_use_stream(void *stream);

#endif
