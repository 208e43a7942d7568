/* A process's part in one run: what the launcher's run and a program's own runs have in common. */
#ifndef SP_LIFE_MEMBER_H
#define SP_LIFE_MEMBER_H

#include <stdbool.h>

#include "runtime/base/job.h"
#include "runtime/plugins/mpi.h"
#include "runtime/record/channels.h"
#include "runtime/run/folder.h"

struct sp_member {
    struct sp_channel channel; /* first, so that its callbacks can find the member */
    struct sp_run_folder folder;
    struct sp_job job;
    struct sp_origin origin;
    bool is_opener;          /* else a child of the process that opened the run */
    enum sp_backend backend; /* SP_BACKEND_AUTO for no counters */
    bool exclusive_cpus;
    char pinning[256];
    char note[2048]; /* for every recording, unless empty */
};

/* Whether its counters are the hardware's. */
static inline bool sp_member_holds_hardware(const struct sp_member *member)
{
    return member->backend != SP_BACKEND_AUTO && member->backend != SP_BACKEND_OS;
}

/* For the channel's `open`: makes a recording in the rank's folder, or warns and returns NULL. */
struct sp_recording *sp_member_record(struct sp_member *member);

/* For the channel's `opened`, `entered` and `forked`. */
void sp_member_opened(struct sp_channel *channel);
void sp_member_entered(struct sp_channel *channel, struct sp_recording *recording);
void sp_member_forked(struct sp_channel *channel);

/* Ends the channel's recording in `state`, as far as readers can tell. Fit for _exit() unless
 * `is_normal`. */
void sp_member_conclude(struct sp_member *member, enum sp_journal_state state, int exit_status,
                        bool is_normal);

/* Puts the journal where a writer finds it, whatever became of its files. Warns if it cannot.
 * Fit for _exit(). */
int sp_member_save(struct sp_member *member, struct sp_recording *recording, bool for_other_nodes);

/* Returns NULL unless the application has loaded the MPI library of this build. */
const struct sp_mpi_plugin *sp_mpi(void);

/* sp_time_axis_measure(), after which a recording that lives in memory is saved again. */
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
