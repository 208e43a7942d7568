/* A region's statistics in a recording that is going on. Thread-safe. */
#ifndef SP_RECORD_STATISTICS_H
#define SP_RECORD_STATISTICS_H

#include "runtime/record/recording.h"
#include "runtime/scope_profiler.h"

/* Sums over all lanes and paths. A call that another thread is just ending may be counted in part.
 * Fails for lack of memory, and then leaves `stats` alone. */
int sp_statistics_read(struct sp_recording *recording, int region, sp_region_stats *stats);

/* Adds each region's completed calls to (*calls)[region], which grows by realloc(). */
int sp_statistics_count_calls(struct sp_recording *recording, uint64_t **calls, size_t *length);

#endif
