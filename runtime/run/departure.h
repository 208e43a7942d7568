/* How a rank leaves a run that is not written collectively: the last one out has scope-merge write
 * the file. No function uses the heap, so all are safe in _exit(). Not collective, and one thread
 * of a rank calls them. */
#ifndef SP_RUN_DEPARTURE_H
#define SP_RUN_DEPARTURE_H

#include <limits.h>
#include <stdbool.h>

#include "runtime/run/folder.h"

/* The resident memory that a process takes to write a profile, and what the one that writes the
 * index takes for each rank. */
enum { SP_WRITER_BYTES = 16 << 20, SP_WRITER_BYTES_PER_RANK = 64 << 10 };

struct sp_departure {
    const struct sp_run_folder *folder;
    int rank;
    int grace_ms; /* how long the last rank waits for those that have not opened the run */
    bool quiet;
    bool has_failed; /* its exit may make mpirun or srun kill the other ranks */

    int ranks_left;      /* set on the last rank out; else 0 */
    char file[PATH_MAX]; /* set if this rank had the file written */
};

/* Leaves the run; the rank's journals must be saved. Returns -1 after a warning if they could not
 * be put beside the output, or the file could not be written. It may be called again for a rank
 * whose journals have grown, and then merges again if all ranks have left. */
int sp_depart(struct sp_departure *departure);

/* How many ranks have left, or -1 if one is still in the run. */
int sp_ranks_left(const struct sp_run_folder *folder, int own_rank);

/* The rank that was the first to say that it failed, or 0. */
int sp_first_failed_rank(const struct sp_run_folder *folder);

#endif
