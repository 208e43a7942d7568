/* Puts readings of the process's devices into the recordings that want them. Thread-safe. */
#ifndef SP_GPU_MONITOR_H
#define SP_GPU_MONITOR_H

#include "runtime/modules/gpu/plugin.h"
#include "runtime/record/recording.h"

/* Holds a reference until some time after the recording is sealed. If `repeats`, a thread takes
 * readings for as long as there is such a recording. */
void sp_gpu_monitor_add(const struct sp_gpu_plugin *plugin, struct sp_recording *recording,
                        bool repeats);

bool sp_gpu_monitor_has_recordings(void);

/* Takes a reading now. */
void sp_gpu_monitor_read(const struct sp_gpu_plugin *plugin);

#endif
