/* One merge: finds a run, writes its profile, and removes the journals if nothing is lost.
 *
 * A merge may be killed at any time. That leaves the journals and perhaps a temporary file, and the
 * next merge completes the profile and removes that file. */
#ifndef SP_MERGE_MERGE_H
#define SP_MERGE_MERGE_H

#include "mpi/writer/merge/command.h"
#include "mpi/writer/merge/tasks.h"
#include "mpi/writer/request.h"

enum { SP_EXIT_USAGE = 2 };

struct sp_merge {
    struct sp_merge_command command;
    struct sp_tasks tasks;
    struct sp_run_folder folder;
    int lock; /* or -1 */
    struct sp_write_outcome outcome;
    struct sp_error error;
};

enum sp_search { SP_FOUND, SP_NO_JOURNALS, SP_UNREADABLE };

/* Sets `folder` to the run `id`, or with NULL the newest. Not collective. */
enum sp_search sp_merge_open_run(struct sp_merge *merge, const char *id);

/* Collective. Merges the run once. Returns -1, with the reason in `merge->error`, if nothing was
 * merged. */
int sp_merge_try(struct sp_merge *merge, enum sp_search *search);

/* Collective. Calls sp_merge_try(), prints the result, and returns the exit status. Task 0 speaks
 * and fails for all. */
int sp_merge_run(struct sp_merge *merge);

/* Whether ranks that the last merge lacked may yet come. */
bool sp_merge_awaits_ranks(const struct sp_merge *merge);

#endif
