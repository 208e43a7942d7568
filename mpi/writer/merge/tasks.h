/* How the tasks of one scope-merge cooperate. With MPI they are one team. Without it task 0 merges
 * alone, and the others only bring their nodes' journals, signalling by marks in the run's folder.
 */
#ifndef SP_MERGE_TASKS_H
#define SP_MERGE_TASKS_H

#include "mpi/writer/merge/staging.h"
#include "mpi/writer/team.h"

struct sp_tasks {
    struct sp_job job;
    struct sp_team team;
    bool uses_mpi;
};

void sp_tasks_start(struct sp_tasks *tasks, bool may_use_mpi);
void sp_tasks_stop(struct sp_tasks *tasks);

/* Whether this task takes part in the write. */
bool sp_tasks_writes(const struct sp_tasks *tasks);

/* Collective. Has each task do sp_stage_node(). On a task that writes, returns whether all tasks
 * have done so. */
bool sp_tasks_stage(struct sp_tasks *tasks, const struct sp_write_request *request,
                    enum sp_stage stage);

/* Collective. `removed` says whether task 0 has removed the run's folder. If so, the other tasks
 * remove the journals that their nodes hold. */
void sp_tasks_conclude(struct sp_tasks *tasks, const struct sp_run_folder *folder, bool removed);

#endif
