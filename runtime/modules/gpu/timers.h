/* The CUDA plugin and the binding's timer, which all runs of the process share. Thread-safe. */
#ifndef SP_GPU_TIMERS_H
#define SP_GPU_TIMERS_H

#include "runtime/modules/gpu/plugin.h"

/* Tries only once, and warns if it fails. `exiting` is as in struct sp_gpu_host. The caller has the
 * channels locked. */
void sp_gpu_load_plugin(void (*exiting)(void));

/* Both may return NULL if no recording has asked for them. */
const struct sp_gpu_plugin *sp_gpu_plugin(void);
const struct sp_gpu_timer *sp_gpu_timer(void);

#endif
