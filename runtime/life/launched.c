#include "runtime/life/launched.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/descriptor.h"
#include "runtime/base/files.h"
#include "runtime/hooks.h"
#include "runtime/life/aftermath.h"
#include "runtime/life/describe.h"
#include "runtime/life/joint.h"
#include "runtime/memory/countdown.h"
#include "runtime/record/clock.h"
#include "runtime/record/saving.h"
#include "runtime/record/shelter.h"
#include "runtime/run/departure.h"
#include "runtime/run/joining.h"
#include "runtime/run/launch.h"
#include "runtime/run/marks.h"
#include "runtime/run/meeting.h"

static struct {
    struct sp_member member;
    bool is_active;
    struct sp_process opener;
    struct sp_descriptor first_stderr;
    struct sp_descriptor error_stream; /* many programs close stderr at exit */
    bool is_mpi_rank;                  /* from MPI_Init to MPI_Finalize */
    void *communicator;                /* if the ranks write together */
    atomic_bool is_writing, was_entered;
} launched;

/* A program that closes stderr may get its number for a file of data. */
static int find_error_stream(void)
{
    int fd = sp_descriptor_get(&launched.error_stream);
    return fd >= 0 ? fd : sp_descriptor_get(&launched.first_stderr);
}

/* A process that outlives the launched one finds the run ended, or gone. */
static struct sp_recording *open_recording(struct sp_channel *channel)
{
    struct sp_member *member = (struct sp_member *)channel;
    enum sp_rank_presence presence = sp_rank_presence(&member->folder, member->job.rank);
    enum sp_liveness opener = member->is_opener ? SP_ALIVE : sp_process_liveness(&launched.opener);
    if (presence == SP_RANK_LEFT || (presence == SP_RANK_ABSENT && opener != SP_ALIVE))
        return NULL;
    sp_run_folder_restore(&member->folder, member->job.rank);
    return sp_member_record(member);
}

static void note_late_work(struct sp_recording *recording)
{
    const struct sp_member *member = &launched.member;
    if (recording->store.header->state == SP_JOURNAL_CHECKPOINT)
        recording->store.header->state = SP_JOURNAL_RECORDING;
    if (sp_rank_has_mark(&member->folder, member->job.rank, SP_MARK_WRITTEN))
        sp_run_mark(&member->folder, SP_MARK_LATE);
}

static void entered(struct sp_channel *channel, struct sp_recording *recording)
{
    sp_member_entered(channel, recording);
    launched.was_entered = true;
    if (!launched.is_writing)
        note_late_work(recording);
}

static void forked(struct sp_channel *channel)
{
    sp_member_forked(channel);
    sp_descriptor_close(&launched.error_stream);
    launched.is_mpi_rank = false;
    launched.is_writing = false;
    launched.communicator = NULL;
}

/* scope-launch has launched scope-launch, whose run takes the place of this one. */
static bool yields_to_inner_launcher(const struct sp_member *member)
{
    if (strcmp(program_invocation_short_name, "scope-launch") != 0)
        return false;
    if (member->is_opener)
        sp_run_folder_withdraw(&member->folder, member->job.rank);
    return true;
}

bool sp_launched_start(void)
{
    struct sp_member *member = &launched.member;
    struct sp_launch launch;
    if (!sp_launch_import(&launch, &member->folder))
        return false;
    if (launch.process.pid == getpid()) {
        struct sp_process self = sp_process_self();
        member->is_opener = sp_process_equal(&self, &launch.process);
    }
    member->job = launch.job;
    if (yields_to_inner_launcher(member))
        return false;
    sp_clock_choose(member->folder.options.clock);
    member->origin = sp_origin_now();
    member->backend = launch.backend;
    member->exclusive_cpus = launch.exclusive_cpus;
    memcpy(member->pinning, launch.pinning, sizeof member->pinning);
    memcpy(member->note, launch.note, sizeof member->note);
    sp_member_prepare_channel(member);
    member->channel.reach = SP_REACH_ALL;
    member->channel.root_tid = getpid();
    member->channel.records_mpi = !member->folder.options.no_mpi_calls;
    member->channel.open = open_recording;
    member->channel.entered = entered;
    member->channel.forked = forked;
    launched.opener = launch.process;
    launched.first_stderr = sp_descriptor_identify(STDERR_FILENO);
    sp_find_error_stream = find_error_stream;
    launched.is_active = sp_channel_add(&member->channel) == 0;
    /* Other processes get a journal when they first need one. */
    if (launched.is_active && member->is_opener) {
        sp_descriptor_keep(&launched.error_stream, STDERR_FILENO);
        sp_channel_recording(&member->channel);
    } else if (sp_channel_is_sampled(&member->channel)) {
        sp_channels_open_sampled();
    }
    return launched.is_active;
}

struct sp_member *sp_launched_member(void)
{
    return launched.is_active ? &launched.member : NULL;
}

struct search {
    unsigned flag; /* enum sp_journal_flags */
    uint32_t last_state;
};

static int is_sought_journal(const char *name, void *context)
{
    const struct search *search = context;
    const struct sp_member *member = &launched.member;
    char path[PATH_MAX];
    struct sp_journal_header header;
    sp_rank_path(path, member->folder.local, member->job.rank, name);
    const char *suffix = strrchr(name, '.');
    if (!suffix || strcmp(suffix, SP_JOURNAL_SUFFIX) != 0)
        return false;
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool is_read = sp_read_at(fd, &header, sizeof header, 0) == 0;
    close(fd);
    return is_read && (header.flags & search->flag) && header.state <= search->last_state &&
           header.process.pid != getpid() && sp_process_liveness(&header.process) == SP_ALIVE;
}

/* Whether another process of this rank is alive, with this flag, and not past this state. */
static bool other_process_has(unsigned flag, enum sp_journal_state last_state)
{
    char folder[PATH_MAX];
    sp_rank_path(folder, launched.member.folder.local, launched.member.job.rank, "");
    return sp_list_folder(folder, is_sought_journal, &(struct search){flag, last_state}) > 0;
}

/* A subprocess of the rank, or a program under an mpirun of its own, is not the rank. */
void sp_hook_mpi_starting(void)
{
    struct sp_member *member = sp_launched_member();
    if (!member)
        return;
    struct sp_shelter shelter = sp_shelter_enter();
    struct sp_job job;
    sp_job_detect(&job);
    bool is_same_job =
        job.has_launcher ? strcmp(job.key, member->job.key) == 0 : !member->job.has_launcher;
    struct sp_recording *recording = sp_channel_recording(&member->channel);
    launched.is_mpi_rank =
        recording && is_same_job && !other_process_has(SP_JOURNAL_MPI_RANK, SP_JOURNAL_CHECKPOINT);
    if (launched.is_mpi_rank)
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
bool sp_launched_is_mpi_rank(void)
{
    return launched.is_mpi_rank && (!sp_mpi() || sp_member_can_use_mpi(&launched.member));
}

/* All ranks are here at about the same time, and the application has sent nothing yet. */
void sp_hook_mpi_started(void)
{
    struct sp_member *member = &launched.member;
    if (!launched.is_mpi_rank)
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
            launched.communicator = sp_mpi()->connect();
        else if (meeting.met_absence)
            give_up_on_absent_ranks(member);
    }
    if (launched.communicator) {
        sp_mpi()->expect_finalize();
        sp_member_compare_clocks(member, member->channel.recording, SP_FIRST_COMPARISON,
                                 launched.communicator);
    }
    sp_recording_mark_started_up(member->channel.recording);
    sp_shelter_leave(shelter);
}

static bool meet_to_finalize(const struct sp_member *member, struct sp_recording *recording)
{
    if (sp_mpi()->meet_to_finalize(launched.communicator, member->folder.options.finalize_wait))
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
    launched.is_writing = true;
    launched.was_entered = false;
    sp_channel_watch(&member->channel);
    sp_member_conclude(member, SP_JOURNAL_CHECKPOINT, -1, true);
    bool is_saved = !recording->sealed && sp_member_save(member, recording, false) == 0;
    if (!meet_to_finalize(member, recording)) {
        launched.is_writing = false;
        return;
    }
    sp_member_compare_clocks(member, recording, SP_LAST_COMPARISON, launched.communicator);
    bool others_go_on = other_process_has(SP_JOURNAL_HAS_REGIONS, SP_JOURNAL_RECORDING);
    enum sp_joint_result result = sp_write_jointly(folder, member->job.rank, launched.communicator,
                                                   is_saved, folder->options.quiet, file);
    if (result == SP_JOINT_WRITTEN) {
        if (member->job.rank == 0)
            sp_run_unmark(folder, SP_MARK_LATE);
        sp_rank_mark(folder, member->job.rank, SP_MARK_WRITTEN);
        mpi->all(launched.communicator, true);
    }
    launched.is_writing = false;
    if (result != SP_JOINT_WRITTEN || others_go_on)
        sp_run_mark(folder, SP_MARK_LATE);
    if (launched.was_entered)
        note_late_work(recording);
    mpi->disconnect(launched.communicator);
}

void sp_hook_mpi_finalizing(void)
{
    struct sp_shelter shelter = sp_shelter_enter();
    int64_t countdown = sp_allocations_hide();
    if (launched.communicator)
        write_jointly(&launched.member);
    sp_allocations_reveal(countdown);
    launched.communicator = NULL;
    launched.is_mpi_rank = false;
    sp_aftermath_expect();
    sp_shelter_leave(shelter);
}

void sp_launched_conclude(int exit_status, bool is_normal)
{
    struct sp_member *member = sp_launched_member();
    if (!member || !member->channel.recording)
        return;
    const struct sp_lane *lane = sp_channel_own_lane(&member->channel);
    bool is_in_work = launched.is_mpi_rank || (lane && sp_lane_has_open_calls(lane));
    bool gives_up = is_normal ? launched.is_mpi_rank && exit_status != 0 : is_in_work;
    if (sp_aftermath_is_long(member->origin.clock.monotonic_ns))
        note_late_work(member->channel.recording);
    sp_member_conclude(member, gives_up ? SP_JOURNAL_ABANDONED : SP_JOURNAL_FINISHED, exit_status,
                       is_normal);
}

void sp_launched_depart(void)
{
    struct sp_member *member = sp_launched_member();
    struct sp_recording *recording = member ? member->channel.recording : NULL;
    if (!recording)
        return;
    const struct sp_run_folder *folder = &member->folder;
    if (!member->is_opener && sp_process_liveness(&launched.opener) != SP_ALIVE &&
        sp_rank_presence(folder, member->job.rank) == SP_RANK_ABSENT)
        return;
    sp_member_save(member, recording, member->job.size > member->job.local_size);
    sp_recording_seal(recording);
    if (!member->is_opener)
        return;
    struct sp_departure departure = {.folder = folder,
                                     .rank = member->job.rank,
                                     .grace_ms = SP_GRACE_MS,
                                     .quiet = folder->options.quiet,
                                     .has_failed = recording->store.header->exit_status > 0};
    sp_depart(&departure);
}
