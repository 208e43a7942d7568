/* Keeps a rank's folder beside the output up to date with its folder on the node. Any function
 * may wait for the file server. Not thread-safe. */
#ifndef SP_OBSERVER_MIRRORING_H
#define SP_OBSERVER_MIRRORING_H

#include "runtime/run/folder.h"

/* All zeros until it is started. */
struct sp_mirroring {
    const struct sp_run_folder *folder;
    char from[PATH_MAX], to[PATH_MAX];
    int lock; /* a descriptor; 0 for none */
    int64_t next_copy_ns;
    struct sp_mirror_cache cache;
};

/* Starts to mirror the rank's folder. `folder` must outlast `mirroring`. */
void sp_mirroring_start(struct sp_mirroring *mirroring, const struct sp_run_folder *folder,
                        int rank);

/* Copies what is due. Returns the milliseconds until the next step. */
int sp_mirroring_step(struct sp_mirroring *mirroring);

/* Makes the next step copy everything. */
void sp_mirroring_hurry(struct sp_mirroring *mirroring);

/* Releases the lock by which other nodes know that the rank is running. */
void sp_mirroring_unlock(struct sp_mirroring *mirroring);

/* After the opener's end, mirrors for as long as other processes record, and then clears the
 * node. */
void sp_mirroring_finish(struct sp_mirroring *mirroring);

#endif
