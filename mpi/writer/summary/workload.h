/* The tallies of all ranks, and how the work in each region is spread over them. Times are
 * nanoseconds. */
#ifndef SP_WRITER_WORKLOAD_H
#define SP_WRITER_WORKLOAD_H

#include "mpi/writer/summary/tally.h"

enum { SP_TOP_RANKS = 8 };

struct sp_top_rank {
    double time;
    int32_t rank;
};

/* Of a region's own time, without the regions inside, on the compared ranks that entered it. */
struct sp_region_times {
    double sum, least;
    struct sp_top_rank top[SP_TOP_RANKS]; /* the slowest first; at most `ranks` of them */
    double calls, spike; /* on the slowest rank: by how much its longest call exceeds the rest */
    int32_t ranks, quickest;
    bool is_named_like_waiting; /* if no MPI call was recorded */
};

/* All zeros is empty. */
struct sp_workload {
    bool has_mpi;
    double run;                     /* the longest window */
    struct sp_buffer ranks;         /* struct sp_rank_times, by rank */
    struct sp_intern names;         /* of the regions that may be work, but for the root */
    struct sp_buffer regions;       /* struct sp_region_times, by number in `names` */
    struct sp_region_times outside; /* of all regions */
    int manager;  /* a rank that `regions`, `outside` and `compared` leave out; or -1 */
    int compared; /* ranks */
    bool failed;
};

/* Collective. Member 0 gets the team's workload, or `failed`. */
void sp_workload_reduce(struct sp_workload *workload, struct sp_team *team,
                        const struct sp_share *share, int manager);

/* The least cost that is worth a word. */
double sp_workload_notable(const struct sp_workload *workload);

void sp_workload_clear(struct sp_workload *workload);

#endif
