/* The process's use of GPUs, which all its runs share. Thread-safe, not collective. */
#ifndef SP_GPU_PROCESS_H
#define SP_GPU_PROCESS_H

#include "runtime/modules/gpu/plugin.h"
#include "runtime/record/recording.h"

/* Gives a new recording what its options ask for. With the channels locked. */
void sp_gpu_join(struct sp_recording *recording, const struct sp_options *options);

/* Brings a recording's GPU data up to date. A busy device gets some time. */
void sp_gpu_update(const struct sp_recording *recording);

/* Both may be NULL if no recording has asked for them. */
const struct sp_gpu_plugin *sp_gpu_plugin(void);
const struct sp_gpu_timer *sp_gpu_timer(void);

#endif
