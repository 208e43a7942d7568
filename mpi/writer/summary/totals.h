/* Times and counts of each call path, over all ranks. */
#ifndef SP_WRITER_TOTALS_H
#define SP_WRITER_TOTALS_H

#include "mpi/writer/collect/share.h"

/* A rank's time is the sum over its lanes. */
struct sp_path_total {
    int64_t calls, open_calls;
    int64_t total_ns, max_ns;
    int32_t ranks;       /* with completed or open calls */
    int32_t timed_ranks; /* with completed calls */
    int32_t slowest;
    int32_t has_tasks; /* whose times overlap */
};

/* All zeros is empty. */
struct sp_totals {
    struct sp_intern keys;    /* a path with a counter set, or with none for its times */
    struct sp_buffer offsets; /* for each key, the size_t offset of its record */
    struct sp_buffer records;
    bool failed;
};

/* Collective. Member 0 gets the team's totals, or `failed`. */
void sp_totals_reduce(struct sp_totals *totals, struct sp_team *team, const struct sp_share *share);

/* Returns NULL for a path without calls. */
const struct sp_path_total *sp_totals_path(const struct sp_totals *totals, int32_t path);

/* Gives the sums for `set`, number `number` of the catalog, and the longest and the summed time
 * that they cover. A sum that lacks a part is NaN. Returns false if the set counted nothing there.
 */
bool sp_totals_counts(const struct sp_totals *totals, int32_t path, int32_t number,
                      const struct sp_counter_set *set, double *counts, double *seconds,
                      double *summed_seconds);

void sp_totals_clear(struct sp_totals *totals);

#endif
