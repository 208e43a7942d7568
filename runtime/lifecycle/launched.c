#include "runtime/life/launched.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/descriptor.h"
#include "runtime/base/files.h"
#include "runtime/life/aftermath.h"
#include "runtime/life/mpi_rank.h"
#include "runtime/record/clock.h"
#include "runtime/record/saving.h"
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
} launched;

/* A program that closes stderr may get its number for a file of data. */
static int find_error_stream(void)
{
    int fd = sp_descriptor_get(&launched.error_stream);
    return fd >= 0 ? fd : sp_descriptor_get(&launched.first_stderr);
}

static bool outlives_opener(const struct sp_member *member)
{
    return !member->is_opener && sp_process_liveness(&launched.opener) != SP_ALIVE;
}

/* Where the profile has been written, the journals are kept only for those that had one by then. */
static struct sp_recording *open_recording(struct sp_channel *channel)
{
    struct sp_member *member = (struct sp_member *)channel;
    char folder[PATH_MAX];
    sp_rank_path(folder, member->folder.local, member->job.rank, "");
    if (outlives_opener(member) && !sp_member_is_present(member)) {
        if (!sp_channel_is_sampled(channel))
            sp_warn("%s began its regions after the launched program had ended, so %s lacks them",
                    program_invocation_short_name, member->folder.options.output);
        return NULL;
    }
    if (!sp_exists(folder))
        sp_run_folder_restore_local(&member->folder, member->job.rank);
    return sp_member_record(member);
}

static void entered(struct sp_channel *channel, struct sp_recording *recording)
{
    sp_member_entered(channel, recording);
    sp_mpi_rank_entered();
}

static void forked(struct sp_channel *channel)
{
    sp_member_forked(channel);
    sp_descriptor_close(&launched.error_stream);
    sp_mpi_rank_forked();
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
    member->is_wrapper = sp_process_is_wrapper();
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
    if (launched.is_active)
        sp_mpi_rank_attach(member);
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

void sp_launched_conclude(int exit_status, bool is_normal)
{
    struct sp_member *member = sp_launched_member();
    if (!member || !member->channel.recording)
        return;
    const struct sp_lane *lane = sp_channel_own_lane(&member->channel);
    bool is_in_work = sp_mpi_rank_is_active() || (lane && sp_lane_has_open_calls(lane));
    bool gives_up = is_normal ? sp_mpi_rank_is_active() && exit_status != 0 : is_in_work;
    sp_aftermath_conclude(member, exit_status);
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
    bool is_late = outlives_opener(member);
    if (is_late && sp_rank_presence(folder, member->job.rank) == SP_RANK_ABSENT)
        return;
    sp_member_save(member, recording, member->job.size > member->job.local_size);
    if (member->is_opener || is_late)
        sp_recording_vacate(recording);
    else
        sp_recording_seal(recording);
    /* The last of the processes that the rank left behind completes the profile. */
    is_late = is_late && (recording->store.header->flags & SP_JOURNAL_COUNTS) &&
              sp_rank_presence(folder, member->job.rank) == SP_RANK_LEFT &&
              !sp_member_has_other_process(member, SP_JOURNAL_COUNTS, SP_JOURNAL_CHECKPOINT);
    if (is_late)
        sp_run_mark(folder, SP_MARK_LATE);
    else if (!member->is_opener)
        return;
    struct sp_departure departure = {.folder = folder,
                                     .rank = member->job.rank,
                                     .grace_ms = SP_GRACE_MS,
                                     .quiet = folder->options.quiet || is_late,
                                     .has_failed = recording->store.header->exit_status > 0};
    sp_depart(&departure);
}
