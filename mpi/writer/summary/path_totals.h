/* The times and counts of each call path, in struct sp_totals. Not collective. */
#ifndef SP_WRITER_PATH_TOTALS_H
#define SP_WRITER_PATH_TOTALS_H

#include "mpi/writer/summary/totals.h"

/* The sums of an SP_TOTAL_OF_PATH. A rank's time in it is the sum over the rank's lanes. */
enum {
    SP_PATH_CALLS,      /* that were completed */
    SP_PATH_CALLS_NS,   /* the time of those */
    SP_PATH_OPEN_CALLS, /* that never ended */
    SP_PATH_RANKS,      /* with completed or open calls */
    SP_PATH_LAST_RANK,  /* 1 + the last of those, until the totals are reduced */
    SP_PATH_TASK_LANES, /* with such calls; their times overlap */
    SP_PATH_SUMS
};

/* The path's time, in which an open call lasts until its rank was last heard from. */
int64_t sp_path_time_ns(const struct sp_path *path, const struct sp_rank *rank);

/* Adds one rank. A path without calls gets no total. */
void sp_path_totals_add(struct sp_totals *totals, const struct sp_numbered_rank *numbered);

/* Gives the counts of `set` from its total, whose `max_ns` and `total_ns` are the longest and the
 * summed time that they cover. A count that a lane lacks is NaN. */
void sp_path_totals_counts(const struct sp_total *total, const struct sp_counter_set *set,
                           double *counts);

#endif
