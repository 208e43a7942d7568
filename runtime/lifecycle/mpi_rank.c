#include "runtime/lifecycle/mpi_rank.h"

#include <string.h>

#include "runtime/base/stack.h"
#include "runtime/hooks.h"
#include "runtime/lifecycle/collective_write.h"
#include "runtime/lifecycle/describe.h"
#include "runtime/lifecycle/post_finalize.h"
#include "runtime/own_work.h"
#include "runtime/run/marks.h"
#include "runtime/run/rendezvous.h"

static struct {
    struct sp_participant *participant; /* NULL unless this process is under scope-launch */
    bool is_active;
    bool has_no_journal; /* it would be the rank, but could not start to record */
    void *communicator;  /* if the ranks write together */
    bool is_saved;       /* its journal, in MPI_Finalize() */
    atomic_bool is_writing, was_entered;
} rank;

void sp_mpi_rank_attach(struct sp_participant *participant)
{
    rank.participant = participant;
}

bool sp_mpi_rank_is_active(void)
{
    return rank.is_active;
}

void sp_mpi_rank_entered(void)
{
    rank.was_entered = true;
    if (!rank.is_writing)
        sp_post_finalize_note_work(rank.participant);
}

void sp_mpi_rank_forked(void)
{
    rank.is_active = false;
    rank.is_writing = false;
    rank.communicator = NULL;
}

/* MPI_Init() and MPI_Finalize() may be called on a small thread or fiber. Returns false if there is
 * no memory for the stack. */
static bool run_on_stack(size_t size, void (*work)(void *participant))
{
    SP_OWN_WORK_SCOPE;
    return sp_stack_call(size, work, rank.participant) == 0;
}

/* A subprocess of the rank, or a program under an mpirun of its own, is not the rank. */
static void claim_rank(void *context)
{
    struct sp_participant *participant = context;
    struct sp_job job;
    sp_job_detect(&job);
    bool is_same_job = job.has_launcher ? strcmp(job.key, participant->job.key) == 0
                                        : !participant->job.has_launcher;
    struct sp_recording *recording = sp_channel_recording(&participant->channel);
    rank.is_active =
        recording && is_same_job &&
        !sp_participant_has_other_process(participant, SP_JOURNAL_MPI_RANK, SP_JOURNAL_CHECKPOINT);
    if (rank.is_active)
        recording->store.header->flags |= SP_JOURNAL_MPI_RANK;
    rank.has_no_journal = !recording && is_same_job;
}

void sp_hook_mpi_starting(void)
{
    if (rank.participant)
        run_on_stack(SP_STACK_SMALL, claim_rank);
}

static void give_up_on_absent_ranks(struct sp_participant *participant)
{
    sp_run_mark(&participant->folder, SP_MARK_CLOSED);
    sp_recording_note(
        participant->channel.recording,
        "the job's start-up includes 1.5 s of waiting for ranks that are not profiled");
}

/* Another MPI than the build's cannot be asked. */
bool sp_mpi_rank_is_in_job(void)
{
    return rank.is_active && (!sp_mpi() || sp_participant_can_use_mpi(rank.participant));
}

static struct sp_rendezvous plan_rendezvous(const struct sp_participant *participant,
                                            int patience_ms)
{
    return (struct sp_rendezvous){.folder = &participant->folder,
                                  .rank = participant->job.rank,
                                  .grace_ms = SP_GRACE_MS,
                                  .patience_ms = patience_ms,
                                  .progress = sp_mpi()->progress};
}

/* Tells the other ranks at once that there will be no collective write. */
static void stay_apart(void *context)
{
    const struct sp_participant *participant = context;
    sp_rendezvous_skip(
        &(struct sp_rendezvous){.folder = &participant->folder, .rank = participant->job.rank});
}

/* Ends the journal for now. It stays open: a region that is entered from here on is added. */
static void checkpoint(void *context)
{
    struct sp_participant *participant = context;
    struct sp_recording *recording = participant->channel.recording;
    rank.is_writing = true;
    rank.was_entered = false;
    sp_channel_watch(&participant->channel);
    sp_participant_conclude(participant, SP_JOURNAL_CHECKPOINT, -1, true);
    rank.is_saved = !recording->sealed && sp_participant_save(participant, recording, false) == 0;
}

/* Where MPI lets a rank go at once, another may be waiting for its exit. Only a rendezvous in files
 * can be given up with no message left behind. */
static bool meet_in_finalize(const struct sp_participant *participant)
{
    int patience_s = participant->folder.options.finalize_wait;
    if (sp_mpi()->finalize_waits())
        return sp_mpi()->meet_in_finalize(true, patience_s);
    struct sp_rendezvous rendezvous = plan_rendezvous(participant, 1000 * patience_s);
    sp_rendezvous_announce(&rendezvous);
    return sp_rendezvous_decide(&rendezvous);
}

static bool write_collectively(struct sp_participant *participant)
{
    char file[PATH_MAX];
    struct sp_collective_write write = {participant,
                                        participant->channel.recording,
                                        rank.communicator,
                                        .is_saved = rank.is_saved,
                                        .is_in_finalize = true,
                                        .quiet = participant->folder.options.quiet};
    bool is_written = sp_write_collectively(&write, file) == SP_COLLECTIVE_WRITTEN;
    if (is_written) {
        if (participant->job.rank == 0)
            sp_run_unmark(&participant->folder, SP_MARK_LATE);
        sp_post_finalize_note_write(participant);
        sp_participant_mark_written(participant);
        sp_mpi()->all(rank.communicator, true);
    }
    sp_mpi()->disconnect(rank.communicator);
    return is_written;
}

static void meet_and_write(void *context)
{
    struct sp_participant *participant = context;
    if (!rank.is_writing || rank.was_entered)
        checkpoint(participant);
    bool have_met = meet_in_finalize(participant);
    bool others_go_on =
        sp_participant_has_other_process(participant, SP_JOURNAL_HAS_REGIONS, SP_JOURNAL_RECORDING);
    bool is_written = have_met && write_collectively(participant);
    rank.is_writing = false;
    if (!is_written || others_go_on)
        sp_run_mark(&participant->folder, SP_MARK_LATE);
    if (rank.was_entered)
        sp_post_finalize_note_work(participant);
}

/* MPI_Finalize() calls it, after the application's own callbacks. */
static void in_finalize(void)
{
    if (!rank.communicator)
        return;
    SP_OWN_WORK_SCOPE;
    if (!run_on_stack(SP_STACK_LARGE, meet_and_write) && sp_mpi()->finalize_waits())
        sp_mpi()->meet_in_finalize(false, rank.participant->folder.options.finalize_wait);
    rank.is_writing = false;
    rank.communicator = NULL;
    sp_post_finalize_expect();
}

/* All ranks are here at about the same time, and the application has sent nothing yet. */
static void connect_ranks(struct sp_participant *participant)
{
    struct sp_rendezvous rendezvous = plan_rendezvous(participant, 10000 + participant->job.size);
    sp_rendezvous_announce(&rendezvous);
    if (sp_rendezvous_decide(&rendezvous))
        rank.communicator = sp_mpi()->connect();
    else if (rendezvous.met_absence)
        give_up_on_absent_ranks(participant);
    if (!rank.communicator)
        return;
    sp_mpi()->expect_finalize(rank.communicator, in_finalize);
    sp_participant_compare_clocks(participant, participant->channel.recording, SP_FIRST_COMPARISON,
                                  rank.communicator);
}

static void start_up(void *context)
{
    struct sp_participant *participant = context;
    /* MPI may have bound the process. */
    sp_describe_cpus(participant->channel.recording, "");
    bool can_use_mpi = sp_participant_can_use_mpi(participant);
    if (can_use_mpi && sp_participant_has_room_for_mpi(participant))
        connect_ranks(participant);
    else if (can_use_mpi || sp_mpi_is_out_of_reach())
        stay_apart(participant);
    sp_recording_mark_started_up(participant->channel.recording);
}

void sp_hook_mpi_started(void)
{
    if (rank.is_active ? !run_on_stack(SP_STACK_LARGE, start_up) : rank.has_no_journal)
        run_on_stack(SP_STACK_SMALL, stay_apart);
}

void sp_hook_mpi_finalizing(void)
{
    SP_OWN_WORK_SCOPE;
    if (rank.communicator) {
        run_on_stack(SP_STACK_LARGE, checkpoint);
        sp_mpi()->enter_finalize();
    }
    rank.is_active = false;
    sp_post_finalize_expect();
}
