/* Each CUDA context's pool of events, and the spans that wait for theirs. Thread-safe.
 *
 * The application may destroy a context at any time, and its handle and events dangle from then on.
 * Only a thread's current context can be asked whether it lives. So a function that takes a context
 * needs it to be current, unless it says otherwise. */
#ifndef SP_GPU_CONTEXTS_H
#define SP_GPU_CONTEXTS_H

#include "runtime/modules/gpu/plugin.h"

struct sp_context;

/* The calling thread's, which is never freed; or NULL. Needs the driver. */
struct sp_context *sp_context_current(void);

int sp_context_device(const struct sp_context *context);

enum sp_gpu_cause sp_context_take_event(struct sp_context *context, void **event);

/* Takes back the span's events. The context need not be current, nor alive. */
void sp_context_recycle(struct sp_context *context, struct sp_gpu_span *span);

/* Takes a span that has both events recorded. */
void sp_context_enqueue(struct sp_context *context, struct sp_gpu_span *span);

/* Settles some finished spans, if it is time to. */
void sp_context_tend(struct sp_context *context, int64_t now_ns);

/* Settles all finished spans. Returns how many are left. */
size_t sp_context_collect(struct sp_context *context);

/* Settles the finished spans of the thread's context and of all primary ones, and returns how many
 * are left. Needs the driver. */
size_t sp_contexts_collect(void);

#endif
