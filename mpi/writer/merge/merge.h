/* One merge: finds a run, writes its profile, and removes the journals if nothing is lost. */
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

/* Collective. Returns -1, and keeps the reason in `error`, if nothing was merged. */
int sp_merge_try(struct sp_merge *merge, enum sp_search *search);

/* Collective. The same, but returns the exit status. Task 0 speaks and fails for all. */
int sp_merge_run(struct sp_merge *merge);

/* Whether ranks that the last merge lacked may yet come. */
bool sp_merge_awaits_ranks(const struct sp_merge *merge);

#endif
