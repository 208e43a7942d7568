/* For a LIKWID that was built to count through perf_event, and not through registers. Where the
 * kernel refuses an event, such a build reports success and counts 0. For the helper only; not
 * thread-safe. */
#ifndef SP_COUNTERS_LIKWID_PERF_H
#define SP_COUNTERS_LIKWID_PERF_H

#include "counters/backend.h"

bool sp_likwid_uses_perf(void);

/* Prepares for perfmon_init(). Fails where there is no PMU. */
int sp_likwid_perf_prepare(struct sp_setup *setup, struct sp_error *error);

/* Tries LIKWID's event string in a copy of the helper, after perfmon_init(). `openings` gets for
 * each event the number of CPUs on which the kernel granted it. */
void sp_likwid_perf_try(const char *events, int event_count, int cpu_count, int *openings);

/* Adds a note if the events may not all fit on the CPU's counters at once. */
void sp_likwid_perf_check_room(struct sp_setup *setup);

#endif
