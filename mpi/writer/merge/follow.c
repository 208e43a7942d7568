#include "mpi/writer/merge/follow.h"

#include <string.h>

#include "runtime/base/files.h"
#include "runtime/base/process.h"

/* Returns early, with false, if the run's journals go away, as they do when it ends well. */
static bool outlasts_interval(struct sp_merge *merge)
{
    enum { POLL_MS = 100 };
    for (int ms = 0; ms < merge->command.every_ms; ms += POLL_MS) {
        sp_sleep_ms(POLL_MS);
        if (sp_merge_open_run(merge, merge->command.run) != SP_FOUND)
            return false;
    }
    return true;
}

static void await_run(struct sp_merge *merge)
{
    enum { POLL_MS = 200 };
    if (sp_merge_open_run(merge, merge->command.run) == SP_NO_JOURNALS && !merge->command.quiet)
        sp_warn("waiting for a job that writes %s", merge->command.output);
    while (sp_merge_open_run(merge, merge->command.run) == SP_NO_JOURNALS)
        sp_sleep_ms(POLL_MS);
}

/* The journals are never removed here: ranks that look finished may be about to write them. */
int sp_merge_follow(struct sp_merge *merge)
{
    if (merge->tasks.job.size > 1) {
        if (merge->tasks.job.rank == 0)
            sp_warn("--every runs as one task; start it without mpirun or srun");
        return SP_EXIT_USAGE;
    }
    static char id[SP_RUN_ID_SIZE];
    await_run(merge);
    memcpy(id, merge->folder.id, sizeof id);
    merge->command.run = *id ? id : merge->command.run;
    merge->command.keep = true;
    bool is_quiet = merge->command.quiet;
    merge->command.quiet = true;
    for (bool goes_on = true; goes_on;) {
        enum sp_search search;
        bool has_failed = sp_merge_try(merge, &search) < 0;
        goes_on =
            search == SP_FOUND &&
            (has_failed || merge->outcome.ranks[SP_CHANGING] > 0 || sp_merge_awaits_ranks(merge)) &&
            outlasts_interval(merge);
        if (goes_on && has_failed)
            sp_warn("%s; trying again", merge->error.text);
    }
    merge->command.quiet =
        is_quiet || sp_merge_open_run(merge, merge->command.run) == SP_NO_JOURNALS;
    return sp_merge_run(merge);
}
