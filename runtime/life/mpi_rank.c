#include "runtime/life/mpi_rank.h"

#include <string.h>

#include "runtime/hooks.h"
#include "runtime/life/aftermath.h"
#include "runtime/life/describe.h"
#include "runtime/life/joint.h"
#include "runtime/memory/countdown.h"
#include "runtime/record/shelter.h"
#include "runtime/run/marks.h"
#include "runtime/run/meeting.h"

static struct {
    struct sp_member *member; /* NULL unless this process is under scope-launch */
    bool is_active;
    void *communicator; /* if the ranks write together */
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

/* A subprocess of the rank, or a program under an mpirun of its own, is not the rank. */
void sp_hook_mpi_starting(void)
{
    struct sp_member *member = rank.member;
    if (!member)
        return;
    struct sp_shelter shelter = sp_shelter_enter();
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
    sp_shelter_leave(shelter);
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

/* All ranks are here at about the same time, and the application has sent nothing yet. */
void sp_hook_mpi_started(void)
{
    struct sp_member *member = rank.member;
    if (!rank.is_active)
        return;
    struct sp_shelter shelter = sp_shelter_enter();
    /* MPI may have bound the process. */
    sp_describe_cpus(member->channel.recording, "");
    if (sp_member_can_use_mpi(member)) {
        struct sp_meeting meeting = {.folder = &member->folder,
                                     .rank = member->job.rank,
                                     .grace_ms = SP_GRACE_MS,
                                     .patience_ms = 10000 + member->job.size,
                                     .progress = sp_mpi()->progress};
        sp_meeting_announce(&meeting);
        if (sp_meeting_decide(&meeting))
            rank.communicator = sp_mpi()->connect();
        else if (meeting.met_absence)
            give_up_on_absent_ranks(member);
    }
    if (rank.communicator) {
        sp_mpi()->expect_finalize();
        sp_member_compare_clocks(member, member->channel.recording, SP_FIRST_COMPARISON,
                                 rank.communicator);
    }
    sp_recording_mark_started_up(member->channel.recording);
    sp_shelter_leave(shelter);
}

static bool meet_to_finalize(const struct sp_member *member, struct sp_recording *recording)
{
    if (sp_mpi()->meet_to_finalize(rank.communicator, member->folder.options.finalize_wait))
        return true;
    sp_recording_note(recording, "the ranks did not all reach MPI_Finalize within "
                                 "--finalize-wait, so the last to exit wrote the profile");
    sp_run_mark(&member->folder, SP_MARK_LATE);
    return false;
}

/* The journal stays: a region that is entered from here on has the file written again at exit. */
static void write_jointly(struct sp_member *member)
{
    const struct sp_run_folder *folder = &member->folder;
    const struct sp_mpi_plugin *mpi = sp_mpi();
    struct sp_recording *recording = member->channel.recording;
    char file[PATH_MAX];
    rank.is_writing = true;
    rank.was_entered = false;
    sp_channel_watch(&member->channel);
    sp_member_conclude(member, SP_JOURNAL_CHECKPOINT, -1, true);
    bool is_saved = !recording->sealed && sp_member_save(member, recording, false) == 0;
    if (!meet_to_finalize(member, recording)) {
        rank.is_writing = false;
        return;
    }
    sp_member_compare_clocks(member, recording, SP_LAST_COMPARISON, rank.communicator);
    bool others_go_on =
        sp_member_has_other_process(member, SP_JOURNAL_HAS_REGIONS, SP_JOURNAL_RECORDING);
    enum sp_joint_result result = sp_write_jointly(folder, member->job.rank, rank.communicator,
                                                   is_saved, folder->options.quiet, file);
    if (result == SP_JOINT_WRITTEN) {
        if (member->job.rank == 0)
            sp_run_unmark(folder, SP_MARK_LATE);
        sp_member_mark_written(member);
        mpi->all(rank.communicator, true);
    }
    rank.is_writing = false;
    if (result != SP_JOINT_WRITTEN || others_go_on)
        sp_run_mark(folder, SP_MARK_LATE);
    if (rank.was_entered)
        sp_aftermath_note_work(member);
    mpi->disconnect(rank.communicator);
}

void sp_hook_mpi_finalizing(void)
{
    struct sp_shelter shelter = sp_shelter_enter();
    int64_t countdown = sp_allocations_hide();
    if (rank.communicator)
        write_jointly(rank.member);
    sp_allocations_reveal(countdown);
    rank.communicator = NULL;
    rank.is_active = false;
    sp_aftermath_expect();
    sp_shelter_leave(shelter);
}
