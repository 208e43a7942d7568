/* A rank's side of its observer: its start, its end, and the file of what it has seen. Thread-safe;
 * uses no heap. */
#ifndef SP_RUN_OBSERVATIONS_H
#define SP_RUN_OBSERVATIONS_H

#include "runtime/journal/format.h"
#include "runtime/run/layout.h"

/* Whether an observer can start here without harm to the job. It cannot under a low limit on
 * processes, or where sp_child_can_detach() is false. */
bool sp_observer_can_start(void);

/* Starts the rank's observer, unless that has been tried, with this process as the rank's opener.
 * Its warnings go to `error_fd`, which may be -1. If it does not start, the file says so. */
void sp_observer_start(const struct sp_run_folder *folder, int rank, int error_fd);

/* Whether the rank's observer was to start, and is not running. */
bool sp_observer_is_lost(const struct sp_run_folder *folder, int rank);

/* Reads the rank's observations from the node, or else from beside the output. All zeros if there
 * are none. */
struct sp_observations sp_observations_read(const struct sp_run_folder *folder, int rank);

/* Stores `size` bytes at `offset` in struct sp_observations. The file must be there. */
int sp_observations_store(const struct sp_run_folder *folder, int rank, const void *field,
                          size_t size, size_t offset);

/* Kills the rank's observer, if it is another process on this node. It must have let go of its
 * files before their folder is removed, or NFS would keep that. */
void sp_observer_stop(const struct sp_run_folder *folder, int rank);

#endif
