/* scope-merge: builds a profile from the journals of a dead or running job. */
#include <hdf5.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "mpi/writer/file/draft.h"
#include "mpi/writer/file/existing.h"
#include "mpi/writer/file/probe.h"
#include "mpi/writer/merge/merge.h"
#include "mpi/writer/merge/rights.h"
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

/* For --every: merges a running job again and again, and returns the exit status once it is over.
 * The journals are never removed meanwhile: ranks that look finished may be about to write them. */
static int follow(struct sp_merge *merge)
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

static void end_without_draft(int number)
{
    sp_draft_abandon();
    (void)raise(number);
}

static void watch_signal(int number)
{
    struct sigaction action;
    if (sigaction(number, NULL, &action) < 0 || action.sa_handler == SIG_IGN)
        return;
    action = (struct sigaction){.sa_handler = end_without_draft, .sa_flags = SA_RESETHAND};
    sigaction(number, &action, NULL);
}

static void prepare_process(void)
{
    watch_signal(SIGHUP);
    watch_signal(SIGINT);
    watch_signal(SIGTERM);
    (void)signal(SIGXFSZ, SIG_IGN);
    /* On the heap, each rank's journal would leave a hole that the next does not fit. */
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
    /* They are for the application's HDF5. Ours does not start if it lacks what they name. */
    unsetenv("HDF5_DRIVER");
    unsetenv("HDF5_VOL_CONNECTOR");
    /* Every file is closed by then, and HDF5's own cleanup crashes if closing one has failed. */
    H5dont_atexit();
    /* If memory runs out, the kernel is to end this process and not the application. */
    FILE *score = fopen("/proc/self/oom_score_adj", "we");
    if (score) {
        (void)fputs("1000", score);
        (void)fclose(score);
    }
}

int main(int argc, char **argv)
{
    static struct sp_merge merge = {.lock = -1};
    if (argc == 3 && strcmp(argv[1], SP_PROBE_FLAG) == 0) {
        prepare_process();
        sp_probe_serve(sp_existing_try, argv[2]);
        return EXIT_SUCCESS;
    }
    if (sp_merge_command_parse(&merge.command, argc, argv, &merge.error) < 0) {
        sp_warn("%s; see scope-merge --help", merge.error.text);
        return SP_EXIT_USAGE;
    }
    if (merge.command.answer)
        return fputs(merge.command.answer, stdout) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    prepare_process();
    /* MPI's files and connections would stay root's. If the journals are gone, the first task may
     * have merged a user's run without MPI, and would never come to MPI_Init(). */
    char journals[PATH_MAX];
    sp_path(journals, "%s.journal", merge.command.output);
    bool may_be_a_users = sp_rights_must_drop(journals) || (geteuid() == 0 && !sp_exists(journals));
    sp_tasks_start(&merge.tasks, !may_be_a_users);
    int status = merge.command.every_ms ? follow(&merge) : sp_merge_run(&merge);
    sp_tasks_stop(&merge.tasks);
    return status;
}
