#include "runtime/life/mpi_rank.h"

#include <string.h>

#include "runtime/base/stack.h"
#include "runtime/hooks.h"
#include "runtime/life/aftermath.h"
#include "runtime/life/describe.h"
#include "runtime/life/joint.h"
#include "runtime/modules/memory/countdown.h"
#include "runtime/record/shelter.h"
#include "runtime/run/marks.h"
#include "runtime/run/meeting.h"

static struct {
    struct sp_member *member; /* NULL unless this process is under scope-launch */
    bool is_active;
    bool has_no_journal; /* it would be the rank, but could not start to record */
    void *communicator;  /* if the ranks write together */
    bool is_saved;       /* its journal, in MPI_Finalize() */
    atomic_bool is_writing, was_entered;
} rank;

void sp_mpi_rank_attach(struct sp_member *member)
{
    rank.member = member;
}

bool sp_mpi_rank_is_active(void)
{
    return rank.is_active;
}

void sp_mpi_rank_entered(void)
{
    rank.was_entered = true;
    if (!rank.is_writing)
        sp_aftermath_note_work(rank.member);
}

void sp_mpi_rank_forked(void)
{
    rank.is_active = false;
    rank.is_writing = false;
    rank.communicator = NULL;
}

/* MPI_Init() and MPI_Finalize() may be called on a small thread or fiber. Returns false if there is
 * no memory for the stack. */
static bool run_on_stack(size_t size, void (*work)(void *member))
{
    struct sp_shelter shelter = sp_shelter_enter();
    int64_t countdown = sp_allocations_hide();
    bool has_run = sp_stack_call(size, work, rank.member) == 0;
    sp_allocations_reveal(countdown);
    sp_shelter_leave(shelter);
    return has_run;
}

/* A subprocess of the rank, or a program under an mpirun of its own, is not the rank. */
static void claim_rank(void *context)
{
    struct sp_member *member = context;
    struct sp_job job;
    sp_job_detect(&job);
    bool is_same_job =
        job.has_launcher ? strcmp(job.key, member->job.key) == 0 : !member->job.has_launcher;
    struct sp_recording *recording = sp_channel_recording(&member->channel);
    rank.is_active =
        recording && is_same_job &&
        !sp_member_has_other_process(member, SP_JOURNAL_MPI_RANK, SP_JOURNAL_CHECKPOINT);
    if (rank.is_active)
        recording->store.header->flags |= SP_JOURNAL_MPI_RANK;
    rank.has_no_journal = !recording && is_same_job;
}

void sp_hook_mpi_starting(void)
{
    if (rank.member)
        run_on_stack(SP_STACK_SMALL, claim_rank);
}

static void give_up_on_absent_ranks(struct sp_member *member)
{
    sp_run_mark(&member->folder, SP_MARK_CLOSED);
    sp_recording_note(
        member->channel.recording,
        "the job's start-up includes 1.5 s of waiting for ranks that are not profiled");
}

/* Another MPI than the build's cannot be asked. */
bool sp_mpi_rank_is_in_job(void)
{
    return rank.is_active && (!sp_mpi() || sp_member_can_use_mpi(rank.member));
}

static struct sp_meeting plan_meeting(const struct sp_member *member, int patience_ms)
{
    return (struct sp_meeting){.folder = &member->folder,
                               .rank = member->job.rank,
                               .grace_ms = SP_GRACE_MS,
                               .patience_ms = patience_ms,
                               .progress = sp_mpi()->progress};
}

/* Tells the other ranks at once that there will be no collective write. */
static void stay_apart(void *context)
{
    const struct sp_member *member = context;
    sp_meeting_skip(&(struct sp_meeting){.folder = &member->folder, .rank = member->job.rank});
}

/* Ends the journal for now. It stays open: a region that is entered from here on is added. */
static void checkpoint(void *context)
{
    struct sp_member *member = context;
    struct sp_recording *recording = member->channel.recording;
    rank.is_writing = true;
    rank.was_entered = false;
    sp_channel_watch(&member->channel);
    sp_member_conclude(member, SP_JOURNAL_CHECKPOINT, -1, true);
    rank.is_saved = !recording->sealed && sp_member_save(member, recording, false) == 0;
}

/* Where MPI lets a rank go at once, another may be waiting for its exit. Only a meeting in files
 * can be given up with no message left behind. */
static bool meet_in_finalize(const struct sp_member *member)
{
    int patience_s = member->folder.options.finalize_wait;
    if (sp_mpi()->finalize_waits())
        return sp_mpi()->meet_in_finalize(true, patience_s);
    struct sp_meeting meeting = plan_meeting(member, 1000 * patience_s);
    sp_meeting_announce(&meeting);
    return sp_meeting_decide(&meeting);
}

static bool write_jointly(struct sp_member *member)
{
    char file[PATH_MAX];
    struct sp_joint_write write = {member,
                                   member->channel.recording,
                                   rank.communicator,
                                   .is_saved = rank.is_saved,
                                   .is_in_finalize = true,
                                   .quiet = member->folder.options.quiet};
    bool is_written = sp_write_jointly(&write, file) == SP_JOINT_WRITTEN;
    if (is_written) {
        if (member->job.rank == 0)
            sp_run_unmark(&member->folder, SP_MARK_LATE);
        sp_aftermath_note_write(member);
        sp_member_mark_written(member);
        sp_mpi()->all(rank.communicator, true);
    }
    sp_mpi()->disconnect(rank.communicator);
    return is_written;
}

static void meet_and_write(void *context)
{
    struct sp_member *member = context;
    if (!rank.is_writing || rank.was_entered)
        checkpoint(member);
    bool have_met = meet_in_finalize(member);
    bool others_go_on =
        sp_member_has_other_process(member, SP_JOURNAL_HAS_REGIONS, SP_JOURNAL_RECORDING);
    bool is_written = have_met && write_jointly(member);
    rank.is_writing = false;
    if (!is_written || others_go_on)
        sp_run_mark(&member->folder, SP_MARK_LATE);
    if (rank.was_entered)
        sp_aftermath_note_work(member);
}

/* MPI_Finalize() calls it, after the application's own callbacks. */
static void in_finalize(void)
{
    if (!rank.communicator)
        return;
    struct sp_shelter shelter = sp_shelter_enter();
    if (!run_on_stack(SP_STACK_LARGE, meet_and_write) && sp_mpi()->finalize_waits())
        sp_mpi()->meet_in_finalize(false, rank.member->folder.options.finalize_wait);
    rank.is_writing = false;
    rank.communicator = NULL;
    sp_aftermath_expect();
    sp_shelter_leave(shelter);
}

/* All ranks are here at about the same time, and the application has sent nothing yet. */
static void connect_ranks(struct sp_member *member)
{
    struct sp_meeting meeting = plan_meeting(member, 10000 + member->job.size);
    sp_meeting_announce(&meeting);
    if (sp_meeting_decide(&meeting))
        rank.communicator = sp_mpi()->connect();
    else if (meeting.met_absence)
        give_up_on_absent_ranks(member);
    if (!rank.communicator)
        return;
    sp_mpi()->expect_finalize(rank.communicator, in_finalize);
    sp_member_compare_clocks(member, member->channel.recording, SP_FIRST_COMPARISON,
                             rank.communicator);
}

static void start_up(void *context)
{
    struct sp_member *member = context;
    /* MPI may have bound the process. */
    sp_describe_cpus(member->channel.recording, "");
    bool can_use_mpi = sp_member_can_use_mpi(member);
    if (can_use_mpi && sp_member_has_room_for_mpi(member))
        connect_ranks(member);
    else if (can_use_mpi || sp_mpi_is_out_of_reach())
        stay_apart(member);
    sp_recording_mark_started_up(member->channel.recording);
}

void sp_hook_mpi_started(void)
{
    if (rank.is_active ? !run_on_stack(SP_STACK_LARGE, start_up) : rank.has_no_journal)
        run_on_stack(SP_STACK_SMALL, stay_apart);
}

void sp_hook_mpi_finalizing(void)
{
    struct sp_shelter shelter = sp_shelter_enter();
    if (rank.communicator) {
        run_on_stack(SP_STACK_LARGE, checkpoint);
        sp_mpi()->enter_finalize();
    }
    rank.is_active = false;
    sp_aftermath_expect();
    sp_shelter_leave(shelter);
}
