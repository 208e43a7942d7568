/* A participant is one process in one run: the state that the launcher's run and a program's own
 * runs have in common. Its owner serialises these functions, none of which is collective. */
#ifndef SP_LIFECYCLE_PARTICIPANT_H
#define SP_LIFECYCLE_PARTICIPANT_H

#include <stdbool.h>

#include "runtime/base/job.h"
#include "runtime/record/channels.h"
#include "runtime/run/folder.h"

struct sp_participant {
    struct sp_channel channel; /* first, so that its callbacks can find the participant */
    struct sp_run_folder folder;
    struct sp_job job;
    struct sp_origin origin;
    bool is_opener;          /* it opened the run for its rank; else it is a descendant */
    bool is_wrapper;         /* such as a shell; set only in the launcher's run */
    enum sp_backend backend; /* SP_BACKEND_AUTO for no counters */
    bool exclusive_cpus;
    char pinning[256];
    char note[2048]; /* for every recording, unless empty */
};

/* Sets what the channel takes from the participant and its options, and zeroes the rest. The owner
 * adds its `reach`, `root_tid`, `records_calls`, `open`, `entered` and `forked`. */
void sp_participant_prepare_channel(struct sp_participant *participant);

/* For the channel's `open`: makes a recording in the rank's folder, or warns and returns NULL. */
struct sp_recording *sp_participant_record(struct sp_participant *participant);

/* Starts the modules on the channel's recording. Fails if its `sample_hz` cannot be had. */
int sp_participant_open_modules(struct sp_channel *channel);

/* For the channel's `entered` and `forked`. */
void sp_participant_entered(struct sp_channel *channel, struct sp_recording *recording);
void sp_participant_forked(struct sp_channel *channel);

/* Ends the channel's recording in `state`, as far as readers can tell. Safe in _exit() if
 * `is_normal` is false. */
void sp_participant_conclude(struct sp_participant *participant, enum sp_journal_state state,
                             int exit_status, bool is_normal);

/* Puts the journal where a writer finds it, even if its files were removed. Warns if it cannot.
 * Safe in _exit(). */
int sp_participant_save(struct sp_participant *participant, struct sp_recording *recording,
                        bool for_other_nodes);

/* Whether the rank is in the run and has not left. It never waits for a file server. */
bool sp_participant_is_present(const struct sp_participant *participant);

/* Whether another live process of this rank has `flag`, an enum sp_journal_flags, in its journal,
 * and is not past `last_state`. */
bool sp_participant_has_other_process(const struct sp_participant *participant, unsigned flag,
                                      enum sp_journal_state last_state);

/* Both concern SP_MARK_WRITTEN, which tells all of a rank's processes that it was written
 * collectively. Asking never waits for a file server. */
void sp_participant_mark_written(const struct sp_participant *participant);
bool sp_participant_was_written(const struct sp_participant *participant);

#endif
