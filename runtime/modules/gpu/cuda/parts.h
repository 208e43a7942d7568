/* The operations of the plugin, which runtime/modules/gpu/plugin.h describes. */
#ifndef SP_GPU_PARTS_H
#define SP_GPU_PARTS_H

#include "runtime/modules/gpu/plugin.h"

/* timer.c */
enum sp_gpu_cause sp_timer_start(struct sp_gpu_span *span);
void sp_timer_stop(struct sp_gpu_span *span, bool synchronizes);
void sp_timer_cancel(struct sp_gpu_span *span);
bool sp_timer_has_context(void);
void sp_timer_collect(void);

/* devices.c */
bool sp_devices_have_nvml(void);
int sp_devices_read(struct sp_gpu_reading readings[SP_MAX_GPUS]);

/* nvtx.c */
int sp_nvtx_attach(struct sp_error *error);
uint64_t sp_nvtx_begin(const char *name, bool overlaps);
void sp_nvtx_end(uint64_t range, bool overlaps);

#endif
