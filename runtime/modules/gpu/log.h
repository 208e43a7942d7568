/* What a recording keeps of GPUs. Thread-safe. A sealed recording is left alone. */
#ifndef SP_GPU_LOG_H
#define SP_GPU_LOG_H

#include "runtime/modules/gpu/plugin.h"
#include "runtime/record/recording.h"

/* Sets recording->gpu_log, which the other functions need. Fails for lack of memory. */
int sp_gpu_log_open(struct sp_recording *recording);

void sp_gpu_log_cause(struct sp_recording *recording, enum sp_gpu_cause cause);
void sp_gpu_log_in_flight(struct sp_recording *recording, int change);
void sp_gpu_log_time(struct sp_recording *recording, const struct sp_gpu_time *time);
void sp_gpu_log_reading(struct sp_recording *recording, const struct sp_gpu_reading *reading);

#endif
