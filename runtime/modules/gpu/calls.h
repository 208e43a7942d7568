/* The GPU's side of a region's call: its device time and its NVTX range. */
#ifndef SP_GPU_CALLS_H
#define SP_GPU_CALLS_H

#include "runtime/record/routes.h"

/* A recording's `hook_modes`. */
enum sp_gpu_mode { SP_GPU_TIMES = 1, SP_GPU_SYNCHRONIZES = 2, SP_GPU_RANGES = 4 };

extern const struct sp_region_hooks sp_gpu_hooks;

/* Adds one to the table sp_gpu_causes. Thread-safe. */
void sp_gpu_count_cause(struct sp_recording *recording, int cause);

/* In a forked child, which must leave the calls that it has inherited alone. */
void sp_gpu_calls_forked(void);

#endif
