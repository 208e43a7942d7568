/* scope-merge: builds a profile from the journals of a dead or running job. */
#include <hdf5.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mpi/writer/file/draft.h"
#include "mpi/writer/file/existing.h"
#include "mpi/writer/file/probe.h"
#include "mpi/writer/merge/follow.h"
#include "mpi/writer/merge/rights.h"
#include "runtime/base/files.h"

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
    /* MPI's files and connections would stay root's. */
    char journals[PATH_MAX];
    sp_path(journals, "%s.journal", merge.command.output);
    sp_tasks_start(&merge.tasks, !sp_rights_must_drop(journals));
    int status = merge.command.every_ms ? sp_merge_follow(&merge) : sp_merge_run(&merge);
    sp_tasks_stop(&merge.tasks);
    return status;
}
