/* Tells which of the node's ranks were started on the same CPUs as this one. A rank's own affinity
 * cannot tell that: a part of the node may be its own binding, a socket that mpirun gave to several
 * ranks, or all that the job has. Not collective, and no function keeps state. */
#ifndef SP_PLACEMENT_SHARING_H
#define SP_PLACEMENT_SHARING_H

#include <hwloc.h>
#include <stdbool.h>

#include "runtime/base/job.h"

struct sp_sharing {
    bool is_known;        /* else the CPUs cannot be divided, nor called exclusive */
    int rank, rank_count; /* among the ranks that have these CPUs */
    bool is_binding;      /* the CPUs were chosen for this rank, not left to all */
    int fewest_before;    /* the fewest CPUs of an earlier rank that has others, or INT_MAX */
};

/* Finds the ranks that share `cpus`. It may wait briefly for the node's other ranks to start. */
struct sp_sharing sp_sharing_find(const struct sp_job *job, hwloc_const_bitmap_t cpus);

/* Whether the user has told srun or mpirun not to bind the ranks. */
bool sp_sharing_is_declined(void);

/* Waits briefly for the node's other ranks to leave `cpus`, and tells whether one was seen to
 * stay. */
bool sp_sharing_persists(const struct sp_job *job, hwloc_const_bitmap_t cpus);

/* Reads a mask such as "0x0F" from a list of srun's, and moves past it. */
bool sp_sharing_read_mask(const char **text, hwloc_bitmap_t cpus);

#endif
