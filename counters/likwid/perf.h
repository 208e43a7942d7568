/* For a LIKWID that was built to count through perf_event, and not through registers. Where the
 * kernel refuses an event, such a build reports success and counts 0. For the helper only; not
 * thread-safe. */
#ifndef SP_COUNTERS_LIKWID_PERF_H
#define SP_COUNTERS_LIKWID_PERF_H

#include "counters/backend.h"

bool sp_likwid_uses_perf(void);

/* Before perfmon_init(). Fails where there is no PMU. */
int sp_likwid_perf_prepare(struct sp_setup *setup, struct sp_error *error);

/* After perfmon_init(): whether the kernel grants LIKWID the event on that many CPUs. */
bool sp_likwid_perf_opens(const struct sp_group_event *event, int cpu_count);

#endif
