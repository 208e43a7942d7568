/* What the ranks of a run do together through MPI: comparing clocks and writing the profile. The
 * caller serialises the collective functions. */
#ifndef SP_LIFECYCLE_COLLECTIVE_WRITE_H
#define SP_LIFECYCLE_COLLECTIVE_WRITE_H

#include "runtime/lifecycle/participant.h"
#include "runtime/plugins/mpi.h"

/* Returns NULL unless the application has loaded the MPI library of this build. */
const struct sp_mpi_plugin *sp_mpi(void);

/* Whether the application has loaded this build's MPI library, but our plugin did not load. */
bool sp_mpi_is_out_of_reach(void);

/* Whether this rank has the memory, descriptors and scratch space that MPI needs for messages and
 * communicators of ours. MPI crashes or hangs where it lacks them. Not collective. */
bool sp_participant_has_room_for_mpi(const struct sp_participant *participant);

/* Collective. Measures the rank's clock with sp_time_axis_measure(), and saves the recording again
 * if it is only in memory. */
void sp_participant_compare_clocks(struct sp_participant *participant,
                                   struct sp_recording *recording, enum sp_comparison_slot slot,
                                   const void *communicator);

/* Whether this thread can use MPI, and the world is the run's job. */
bool sp_participant_can_use_mpi(const struct sp_participant *participant);

enum sp_collective_result {
    SP_COLLECTIVE_WRITTEN,
    SP_COLLECTIVE_PARTIAL, /* the file is there, but the journals hold more */
    SP_COLLECTIVE_FAILED,  /* no file; a merge may still succeed */
};

struct sp_collective_write {
    struct sp_participant *participant;
    struct sp_recording *recording;
    const void *communicator;
    bool is_saved; /* the rank's journal is saved; if not, no rank writes */
    bool is_in_finalize, quiet;
};

/* Compares the clocks and writes the file, if every rank has the resources for that. Collective,
 * with the same result on all ranks. Needs SP_STACK_LARGE. */
enum sp_collective_result sp_write_collectively(const struct sp_collective_write *write,
                                                char file[PATH_MAX]);

#endif
