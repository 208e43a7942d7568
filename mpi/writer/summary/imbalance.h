/* Finds the region whose uneven work costs the run most. Times are nanoseconds. Not collective. */
#ifndef SP_WRITER_IMBALANCE_H
#define SP_WRITER_IMBALANCE_H

#include "mpi/writer/collect/index.h"
#include "mpi/writer/summary/workload.h"

/* What some ranks spend in a region beyond the others. It points into the workload. */
struct sp_excess {
    const char *name; /* NULL outside all regions */
    const struct sp_region_times *times;
    bool is_holdup;
    int culprits;        /* the first of `times->top`, or all that entered */
    bool may_be_more;    /* than `top` holds; then `others` includes some */
    double slow, others; /* means */
    double above_mean, cost;
};

/* Needs the whole team's workload, and a row for each of its ranks. Returns false if no excess
 * passes the thresholds of `scope-profiler inspect`. */
bool sp_imbalance_find(struct sp_excess *worst, const struct sp_workload *workload,
                       const struct sp_rank_row *rows);

/* Knows only the first SP_TOP_RANKS culprits. */
bool sp_excess_has_culprit(const struct sp_excess *excess, int rank);

#endif
