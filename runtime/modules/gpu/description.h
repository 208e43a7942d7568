/* The tables of GPU timing. Each enumeration has its table's columns. */
#ifndef SP_GPU_DESCRIPTION_H
#define SP_GPU_DESCRIPTION_H

#include "runtime/modules/description.h"

/* Why something was not measured. */
enum sp_gpu_cause {
    SP_GPU_MEASURED,
    SP_GPU_NO_CONTEXT, /* the thread had none; this concerns nobody unless it gets one */
    SP_GPU_LATE_CONTEXT,
    SP_GPU_OTHER_CONTEXT,
    SP_GPU_CAPTURING,
    SP_GPU_OTHER_STREAM,
    SP_GPU_BACKLOG,
    SP_GPU_UNRESOLVED,
    SP_GPU_CUT_SHORT,
    SP_GPU_FAILED,
    SP_GPU_OLD_DRIVER,
    SP_GPU_FORKED,
    SP_GPU_NO_NVML,
    SP_GPU_NO_PLUGIN,
    SP_GPU_CAUSES
};

/* Counted like causes. Their difference is the calls whose time is not known yet. */
enum { SP_GPU_STOPPED = 32, SP_GPU_SETTLED };

/* How often each cause came up. */
extern const struct sp_table_description sp_gpu_causes;
enum { SP_GPU_CAUSE, SP_GPU_CAUSE_COUNT };

extern const struct sp_table_description sp_gpu_stats;
enum { SP_GPU_STATS_PATH, SP_GPU_STATS_DEVICE, SP_GPU_STATS_CALLS, SP_GPU_STATS_TOTAL };

extern const struct sp_table_description sp_gpu_events, sp_gpu_devices, sp_gpu_samples;

#endif
