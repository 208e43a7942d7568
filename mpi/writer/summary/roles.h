/* Tells from the ranks' times who is waited for, and who only manages.
 * python/scope_profiler/analysis/roles.py has the same rules and limits. */
#ifndef SP_WRITER_ROLES_H
#define SP_WRITER_ROLES_H

#include "mpi/writer/summary/workload.h"

#define SP_NEXT_TO_NONE 0.05

/* Without MPI calls: whether a minority is slow in this region, and quick in one where the majority
 * is slow. It needs the workload of the whole team, and is not collective. */
bool sp_roles_is_holdup(const struct sp_workload *workload, const struct sp_region_times *region);

/* Collective. Like sp_workload_reduce(), with the manager found out, if there is one. */
void sp_roles_reduce_workload(struct sp_workload *workload, struct sp_team *team,
                              const struct sp_share *share);

#endif
