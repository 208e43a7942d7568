/* Opens, stages and removes the folders that layout.h describes and joining.h makes. Thread-safe:
 * no function uses the heap or keeps state. Not collective. */
#ifndef SP_RUN_FOLDER_H
#define SP_RUN_FOLDER_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "runtime/base/error.h"
#include "runtime/base/job.h"
#include "runtime/journal/mirror.h"
#include "runtime/run/layout.h"

/* Undoes sp_run_folder_join(): removes the rank's folders, and the run's if no rank is left. */
void sp_run_folder_withdraw(const struct sp_run_folder *folder, int rank);

/* Fills in `id`, `shared` and `local` from the other fields. */
int sp_run_folder_locate(struct sp_run_folder *folder);

/* Whether the file belongs to this user. */
bool sp_is_own(const struct stat *status);

/* Opens a run of `output`, an absolute path: the one named `id`, or with NULL the newest. Fails
 * with errno ENOENT if there is none. The files may have been moved since the run. */
int sp_run_folder_open(struct sp_run_folder *folder, const char *output, const char *id,
                       struct sp_error *error);

enum sp_rank_presence { SP_RANK_ABSENT, SP_RANK_PRESENT, SP_RANK_LEFT };

enum sp_rank_presence sp_rank_presence(const struct sp_run_folder *folder, int rank);

/* Whether this node has journals of the run in another place than beside the output. */
bool sp_run_folder_is_split(const struct sp_run_folder *folder);

/* Copies a rank's node-local journals beside the output. Does nothing if this node has none. */
int sp_run_folder_stage(const struct sp_run_folder *folder, int rank);

/* Copies `parts` of a rank's node-local journals beside the output, if its observer mirrors
 * them. */
int sp_run_folder_mirror(const struct sp_run_folder *folder, int rank, enum sp_mirror_parts parts);

/* Ends a rank's observer and removes its node-local journals, unless one of its other processes
 * still records there. */
void sp_run_folder_remove_local(const struct sp_run_folder *folder, int rank);

/* Whether it is known that the ranks which are absent now will never come. */
bool sp_run_folder_is_closed(const struct sp_run_folder *folder);

/* Removes the run's folders, as far as this node sees them, what earlier removals have left, and
 * <output>.journal if it is then empty. */
void sp_run_folder_remove(const struct sp_run_folder *folder);

/* Removes a rank's folder from a run that another process is removing, and nothing else. */
void sp_run_folder_help_to_remove(const struct sp_run_folder *folder, int rank);

#endif
