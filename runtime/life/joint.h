/* What the members of a run do together through MPI. The caller serialises the collective
 * functions. */
#ifndef SP_LIFE_JOINT_H
#define SP_LIFE_JOINT_H

#include "runtime/life/member.h"
#include "runtime/plugins/mpi.h"

/* Returns NULL unless the application has loaded the MPI library of this build. */
const struct sp_mpi_plugin *sp_mpi(void);

/* Collective: sp_time_axis_measure(), after which a recording in memory is saved again. */
void sp_member_compare_clocks(struct sp_member *member, struct sp_recording *recording,
                              enum sp_comparison_slot slot, const void *communicator);

/* Whether this thread can use MPI, and the world is the run's job. */
bool sp_member_can_use_mpi(const struct sp_member *member);

enum sp_joint_result {
    SP_JOINT_WRITTEN,
    SP_JOINT_PARTIAL, /* the file is there, but the journals hold more */
    SP_JOINT_FAILED,  /* no file; a merge may still succeed */
};

/* Collective over `communicator`, with the same result on all ranks. A rank whose journal is not
 * `ready` takes part only to say so. */
enum sp_joint_result sp_write_jointly(const struct sp_run_folder *folder, int rank,
                                      const void *communicator, bool ready, bool quiet,
                                      char file[PATH_MAX]);

#endif
