/* What the members of a run do together through MPI. The caller serialises the collective
 * functions. */
#ifndef SP_LIFE_JOINT_H
#define SP_LIFE_JOINT_H

#include "runtime/life/member.h"
#include "runtime/plugins/mpi.h"

/* Returns NULL unless the application has loaded the MPI library of this build. */
const struct sp_mpi_plugin *sp_mpi(void);

/* Whether the application has loaded that library, but our plugin could not be loaded. */
bool sp_mpi_is_out_of_reach(void);

/* Whether this rank has the memory, descriptors and scratch space that MPI needs for messages and
 * communicators of ours. MPI crashes or hangs where it lacks them. Not collective. */
bool sp_member_has_room_for_mpi(const struct sp_member *member);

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

struct sp_joint_write {
    struct sp_member *member;
    struct sp_recording *recording;
    const void *communicator;
    bool is_saved; /* else the rank takes part only to say that its journal is not */
    bool is_in_finalize, quiet;
};

/* Compares the clocks and writes the file, if every rank has the resources for that. Collective,
 * with the same result on all ranks. Needs SP_STACK_LARGE. */
enum sp_joint_result sp_write_jointly(const struct sp_joint_write *write, char file[PATH_MAX]);

#endif
