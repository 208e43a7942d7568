#include "runtime/lifecycle/kept_journals.h"

#include <stdlib.h>
#include <unistd.h>

#include "runtime/lifecycle/collective_write.h"
#include "runtime/run/marks.h"

struct unfinished {
    struct sp_run_folder folder;
    int ranks_left;
    pid_t pid;
    struct unfinished *next;
};

static struct unfinished *unfinished_runs;

void sp_kept_journals_add(const struct sp_departure *departure)
{
    struct unfinished *run = malloc(sizeof *run);
    if (!run)
        return;
    *run =
        (struct unfinished){*departure->folder, departure->ranks_left, getpid(), unfinished_runs};
    unfinished_runs = run;
}

/* Once MPI is finalized, the absent ranks are past the sessions that they might have opened. */
void sp_kept_journals_remove(void)
{
    int rank;
    int size;
    if (!unfinished_runs || !sp_mpi() || sp_mpi()->state(&rank, &size) != SP_MPI_FINALIZED)
        return;
    for (const struct unfinished *run = unfinished_runs; run; run = run->next)
        if (run->pid == getpid() && sp_ranks_left(&run->folder, 0) == run->ranks_left &&
            sp_run_has_mark(&run->folder, SP_MARK_MERGED))
            sp_run_folder_remove(&run->folder);
}
