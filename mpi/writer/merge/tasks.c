#include "mpi/writer/merge/tasks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/base/files.h"
#include "runtime/base/process.h"
#include "runtime/run/marks.h"

/* Copying or merging many gigabytes takes minutes, but a task that died must not hold the rest. */
enum { POLL_MS = 20, PATIENCE_MS = 10 * 60 * 1000 };

#ifdef HAVE_MPI
static bool launched_by(const struct sp_job *job, const char *launcher)
{
    return strncmp(job->key, launcher, strlen(launcher)) == 0;
}

/* MPI_Init() aborts, or makes a world of one, under a launcher that our MPI does not know. */
static bool mpi_can_start(const struct sp_job *job)
{
#ifdef OPEN_MPI
    return launched_by(job, "mpirun-") || (launched_by(job, "srun-") && getenv("PMIX_RANK"));
#else
    return launched_by(job, "mpiexec-");
#endif
}
#endif

void sp_tasks_start(struct sp_tasks *tasks)
{
    *tasks = (struct sp_tasks){.team = SP_TEAM_OF_ONE};
    sp_job_detect(&tasks->job);
#ifdef HAVE_MPI
    if (tasks->job.size > 1 && mpi_can_start(&tasks->job) && MPI_Init(NULL, NULL) == MPI_SUCCESS) {
        tasks->uses_mpi = true;
        tasks->team = sp_team_of(MPI_COMM_WORLD);
    }
#endif
}

void sp_tasks_stop(struct sp_tasks *tasks)
{
#ifdef HAVE_MPI
    if (tasks->uses_mpi)
        MPI_Finalize();
#endif
    tasks->uses_mpi = false;
}

static bool is_one_team(const struct sp_tasks *tasks)
{
    return tasks->team.size == tasks->job.size;
}

bool sp_tasks_writes(const struct sp_tasks *tasks)
{
    return is_one_team(tasks) || tasks->job.rank == 0;
}

struct mark {
    char name[128];
};

/* Marks carry the merging job's key, so those of an earlier merge do not count. */
static struct mark mark_of(const struct sp_tasks *tasks, int task, const char *state)
{
    struct mark mark;
    snprintf(mark.name, sizeof mark.name, "merge-%s-%d-%s", tasks->job.key, task, state);
    return mark;
}

struct staging {
    const struct sp_job *job;
    const struct sp_run_folder *folder;
    bool failed;
};

/* The tasks of a node share its ranks out. */
static int stage_entry(const char *name, void *context)
{
    struct staging *staging = context;
    const struct sp_job *job = staging->job;
    long rank = strncmp(name, "rank-", 5) == 0 ? strtol(name + 5, NULL, 10) : -1;
    if (rank < 0 || rank >= staging->folder->rank_count ||
        rank % job->local_size != job->local_rank)
        return 0;
    if (sp_run_folder_stage(staging->folder, (int)rank) < 0) {
        sp_warn("cannot copy the journals of rank %ld to %s: %m", rank, staging->folder->shared);
        staging->failed = true;
    }
    return 0;
}

static bool await_staging(const struct sp_tasks *tasks, const struct sp_run_folder *folder)
{
    bool all_staged = true;
    for (int task = 1, waited_ms = 0; task < tasks->job.size;) {
        bool failed = sp_run_has_mark(folder, mark_of(tasks, task, "failed").name);
        if (failed || sp_run_has_mark(folder, mark_of(tasks, task, "staged").name)) {
            sp_run_unmark(folder, mark_of(tasks, task++, failed ? "failed" : "staged").name);
            all_staged &= !failed;
        } else if ((waited_ms += POLL_MS) > PATIENCE_MS) {
            sp_warn("task %d of the merge has not answered", task);
            return false;
        } else {
            sp_sleep_ms(POLL_MS);
        }
    }
    return all_staged;
}

bool sp_tasks_stage(struct sp_tasks *tasks, const struct sp_run_folder *folder)
{
    struct staging staging = {&tasks->job, folder, false};
    /* Without node-local journals the other tasks have nothing to bring. */
    if (tasks->job.size == 1 || !folder->options.journal_dir[0])
        return true;
    if (sp_run_folder_is_split(folder) && sp_list_folder(folder->local, stage_entry, &staging) < 0)
        staging.failed = true;
    if (is_one_team(tasks)) {
        int64_t failed = staging.failed;
        sp_team_combine(&tasks->team, SP_TEAM_MAX, &failed, 1);
        return !failed;
    }
    if (tasks->job.rank == 0)
        return await_staging(tasks, folder) && !staging.failed;
    sp_run_mark(folder, mark_of(tasks, tasks->job.rank, staging.failed ? "failed" : "staged").name);
    return !staging.failed;
}

/* Returns whether the run's folder has gone. */
static bool await_merge(const struct sp_tasks *tasks, const struct sp_run_folder *folder)
{
    for (int waited_ms = 0; waited_ms < PATIENCE_MS; waited_ms += POLL_MS) {
        if (sp_run_has_mark(folder, mark_of(tasks, 0, "kept").name))
            return false;
        if (!sp_run_has_mark(folder, "manifest"))
            return true;
        sp_sleep_ms(POLL_MS);
    }
    return false;
}

void sp_tasks_conclude(struct sp_tasks *tasks, const struct sp_run_folder *folder, bool removed)
{
    if (tasks->job.size == 1 || !folder->options.journal_dir[0])
        return;
    bool has_local = tasks->job.local_rank == 0 && sp_run_folder_is_split(folder);
    if (is_one_team(tasks))
        sp_team_broadcast(&tasks->team, &removed, sizeof removed);
    else if (tasks->job.rank == 0 && !removed)
        sp_run_mark(folder, mark_of(tasks, 0, "kept").name);
    else if (tasks->job.rank != 0)
        removed = has_local && await_merge(tasks, folder);
    for (int rank = 0; removed && has_local && rank < folder->rank_count; rank++)
        sp_run_folder_remove_local(folder, rank);
}
