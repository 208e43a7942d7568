/* Tells from the ranks' times who is waited for, who naps between polls, and who only manages.
 * python/scope_profiler/analysis/roles.py has the same rules and limits. None of these calls is
 * collective, and all need the workload of the whole team. */
#ifndef SP_WRITER_ROLES_H
#define SP_WRITER_ROLES_H

#include "mpi/writer/summary/workload.h"

#define SP_NEXT_TO_NONE 0.05

/* Without MPI calls: whether a minority is slow in this region, and quick in one where the majority
 * is slow. */
bool sp_roles_is_holdup(const struct sp_workload *workload, const struct sp_region_times *region);

/* Counts sleep between polls as waiting. */
void sp_roles_charge_naps(struct sp_workload *workload);

/* The one rank, of three or more, that has little of the work that each of the others has; or -1.
 */
int sp_roles_find_manager(const struct sp_workload *workload);

#endif
