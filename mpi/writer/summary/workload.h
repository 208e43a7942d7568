/* How each rank's main thread divides its time between work and waiting, and how the work in each
 * region is spread over the ranks. Times are nanoseconds. */
#ifndef SP_WRITER_WORKLOAD_H
#define SP_WRITER_WORKLOAD_H

#include "mpi/writer/collect/share.h"

struct sp_rank_times {
    bool is_compared; /* not missing, and not dead long before the others */
    double window;    /* from the end of its start-up */
    double waiting;   /* in MPI calls; if none were recorded, in regions named like them */
    double idle;      /* the part of `waiting` that was in an event loop instead */
    double named;     /* the rest of its time in regions */
    double longest_wait;
};

/* Of a region's own time, without the regions inside, on the compared ranks that entered it. */
struct sp_region_times {
    double sum, least, most;
    double calls, spike; /* on the slowest rank: by how much its longest call exceeds the rest */
    int32_t ranks, slowest;
};

/* All zeros is empty. */
struct sp_workload {
    bool has_mpi;
    double run;               /* the longest window */
    struct sp_buffer ranks;   /* struct sp_rank_times, by rank */
    struct sp_intern names;   /* of the regions that are work, but for the root */
    struct sp_buffer regions; /* struct sp_region_times, by number in `names` */
    bool failed;
};

/* Collective. Member 0 gets the team's workload, or `failed`. */
void sp_workload_reduce(struct sp_workload *workload, struct sp_team *team,
                        const struct sp_share *share);

/* Adds ranks that come after those that `load` has. */
void sp_region_times_add(struct sp_region_times *load, const struct sp_region_times *later);

void sp_workload_clear(struct sp_workload *workload);

#endif
