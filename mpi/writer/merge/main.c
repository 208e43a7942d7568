/* scope-merge: builds a profile from the journals of a dead or running job. */
#include <hdf5.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "mpi/writer/merge/follow.h"
#include "runtime/base/files.h"

static void prepare_process(void)
{
    (void)signal(SIGXFSZ, SIG_IGN);
    /* On the heap, each rank's journal would leave a hole that the next does not fit. */
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
    /* They are for the application's HDF5. Ours does not start if it lacks what they name. */
    unsetenv("HDF5_DRIVER");
    unsetenv("HDF5_VOL_CONNECTOR");
    /* Every file is closed by then, and HDF5's own cleanup crashes if closing one has failed. */
    H5dont_atexit();
}

int main(int argc, char **argv)
{
    static struct sp_merge merge = {.lock = -1};
    if (sp_merge_command_parse(&merge.command, argc, argv, &merge.error) < 0) {
        sp_warn("%s; see scope-merge --help", merge.error.text);
        return SP_EXIT_USAGE;
    }
    if (merge.command.answer)
        return fputs(merge.command.answer, stdout) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    prepare_process();
    sp_tasks_start(&merge.tasks);
    int status = merge.command.every_ms ? sp_merge_follow(&merge) : sp_merge_run(&merge);
    sp_tasks_stop(&merge.tasks);
    return status;
}
