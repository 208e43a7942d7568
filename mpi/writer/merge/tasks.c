#include "mpi/writer/merge/tasks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/base/process.h"
#include "runtime/run/marks.h"

/* Copying or merging many gigabytes takes minutes, but a task that died must not hold the rest. */
enum { POLL_MS = 20, BRIEF_MS = 10 * 1000, PATIENCE_MS = 10 * 60 * 1000 };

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

void sp_tasks_start(struct sp_tasks *tasks, bool may_use_mpi)
{
    *tasks = (struct sp_tasks){.team = SP_TEAM_OF_ONE};
    sp_job_detect(&tasks->job);
#ifdef HAVE_MPI
    if (may_use_mpi && tasks->job.size > 1 && mpi_can_start(&tasks->job) &&
        MPI_Init(NULL, NULL) == MPI_SUCCESS) {
        tasks->uses_mpi = true;
        tasks->team = sp_team_of(MPI_COMM_WORLD);
    }
#else
    (void)may_use_mpi;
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
    snprintf(mark.name, sizeof mark.name, SP_MARK_MERGING "-%s-%d-%s", tasks->job.key, task, state);
    return mark;
}

static struct mark result_of(const struct sp_tasks *tasks, int task, enum sp_stage stage,
                             bool failed)
{
    static const char *const states[][2] = {{"begun", "not-begun"}, {"staged", "failed"}};
    return mark_of(tasks, task, states[stage != SP_STAGE_STATISTICS][failed]);
}

static bool await_staging(const struct sp_tasks *tasks, const struct sp_run_folder *folder,
                          enum sp_stage stage)
{
    bool all_staged = true;
    for (int task = 1, waited_ms = 0; task < tasks->job.size;) {
        bool failed = sp_run_has_mark(folder, result_of(tasks, task, stage, true).name);
        if (failed || sp_run_has_mark(folder, result_of(tasks, task, stage, false).name)) {
            sp_run_unmark(folder, result_of(tasks, task++, stage, failed).name);
            all_staged &= !failed;
        } else if ((waited_ms += POLL_MS) >
                   (stage == SP_STAGE_STATISTICS ? BRIEF_MS : PATIENCE_MS)) {
            if (stage != SP_STAGE_STATISTICS)
                sp_warn("task %d of the merge has not answered", task);
            return false;
        } else {
            sp_sleep_ms(POLL_MS);
        }
    }
    return all_staged;
}

/* Whether there are several tasks, and node-local journals for them to bring. */
static bool have_to_stage(const struct sp_tasks *tasks, const struct sp_run_folder *folder)
{
    return tasks->job.size > 1 && sp_run_folder_has_local(folder);
}

bool sp_tasks_stage(struct sp_tasks *tasks, const struct sp_write_request *request,
                    enum sp_stage stage)
{
    const struct sp_run_folder *folder = request->folder;
    if (!have_to_stage(tasks, folder))
        return true;
    int64_t failed = sp_stage_node(request, &tasks->job, stage) < 0;
    if (is_one_team(tasks))
        sp_team_combine(&tasks->team, SP_TEAM_MAX, &failed, 1);
    else if (tasks->job.rank == 0)
        failed |= !await_staging(tasks, folder, stage);
    else
        sp_run_mark(folder, result_of(tasks, tasks->job.rank, stage, failed).name);
    return !failed;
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
    if (!have_to_stage(tasks, folder))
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
