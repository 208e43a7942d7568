/* The GPU's side of a region's call: its device time and its NVTX range. The lanes of a route share
 * one. Only the lanes' thread may call these. calls.c also defines sp_begin_on_stream(). */
#ifndef SP_GPU_CALLS_H
#define SP_GPU_CALLS_H

#include "runtime/record/channels.h"

/* These two may run a binding's code, so the route is void afterwards. */

/* Before the lanes enter the region. Returns NULL, or a call to pass to sp_gpu_call_attach(). */
struct sp_gpu_call *sp_gpu_call_begin(const struct sp_route *route, int region);

/* Before the lanes leave it. Returns whether it has waited for the device. */
bool sp_gpu_call_end(const struct sp_route *route, int region);

/* Gives the call to the lanes that have `opened` it. `call` and `route` may be NULL. */
void sp_gpu_call_attach(struct sp_gpu_call *call, const struct sp_route *route, const bool *opened);

/* The lane's top frame goes on with what `frame` of the lane `old` had. */
void sp_gpu_calls_carry_over(struct sp_lane *lane, const struct sp_lane *old,
                             const struct sp_frame *frame);

/* The top frame is about to close. */
void sp_gpu_calls_close(struct sp_lane *lane);

/* The lane is about to be freed. */
void sp_gpu_calls_destroy(struct sp_lane *lane);

#endif
