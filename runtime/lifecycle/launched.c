#include "runtime/lifecycle/launched.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/descriptor.h"
#include "runtime/base/files.h"
#include "runtime/lifecycle/mpi_rank.h"
#include "runtime/lifecycle/post_finalize.h"
#include "runtime/record/clock.h"
#include "runtime/record/routes.h"
#include "runtime/record/saving.h"
#include "runtime/run/departure.h"
#include "runtime/run/joining.h"
#include "runtime/run/launch.h"
#include "runtime/run/marks.h"
#include "runtime/run/rendezvous.h"

static struct {
    struct sp_participant participant;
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

static bool outlives_opener(const struct sp_participant *participant)
{
    return !participant->is_opener && sp_process_liveness(&launched.opener) != SP_ALIVE;
}

/* Where the profile has been written, the journals are kept only for those that had one by then. */
static struct sp_recording *open_recording(struct sp_channel *channel)
{
    struct sp_participant *participant = (struct sp_participant *)channel;
    char folder[PATH_MAX];
    sp_rank_path(folder, participant->folder.local, participant->job.rank, "");
    if (outlives_opener(participant) && !sp_participant_is_present(participant)) {
        if (!channel->is_sampled)
            sp_warn("%s began its regions after the launched program had ended, so %s lacks them",
                    program_invocation_short_name, participant->folder.options.output);
        return NULL;
    }
    if (!sp_exists(folder))
        sp_run_folder_restore_local(&participant->folder, participant->job.rank);
    return sp_participant_record(participant);
}

static void entered(struct sp_channel *channel, struct sp_recording *recording)
{
    sp_participant_entered(channel, recording);
    sp_mpi_rank_entered();
}

static void forked(struct sp_channel *channel)
{
    sp_participant_forked(channel);
    sp_descriptor_close(&launched.error_stream);
    sp_mpi_rank_forked();
}

/* scope-launch has launched scope-launch, whose run takes the place of this one. */
static bool yields_to_inner_launcher(const struct sp_participant *participant)
{
    if (strcmp(program_invocation_short_name, "scope-launch") != 0)
        return false;
    if (participant->is_opener)
        sp_run_folder_withdraw(&participant->folder, participant->job.rank);
    return true;
}

bool sp_launched_start(void)
{
    struct sp_participant *participant = &launched.participant;
    struct sp_launch launch;
    if (!sp_launch_import(&launch, &participant->folder))
        return false;
    if (launch.opener.process.pid == getpid()) {
        struct sp_process self = sp_process_self();
        participant->is_opener = sp_process_equal(&self, &launch.opener.process);
    }
    participant->job = launch.opener.job;
    participant->is_wrapper = sp_process_is_wrapper();
    if (yields_to_inner_launcher(participant))
        return false;
    sp_clock_choose(participant->folder.options.clock);
    participant->origin = sp_origin_now();
    participant->backend = launch.opener.backend;
    participant->exclusive_cpus = launch.opener.exclusive_cpus;
    memcpy(participant->pinning, launch.pinning, sizeof participant->pinning);
    memcpy(participant->note, launch.note, sizeof participant->note);
    sp_participant_prepare_channel(participant);
    participant->channel.reach = SP_REACH_ALL;
    participant->channel.root_tid = getpid();
    participant->channel.records_calls[SP_CLASS_MPI] = !participant->folder.options.no_mpi_calls;
    participant->channel.open = open_recording;
    participant->channel.entered = entered;
    participant->channel.forked = forked;
    launched.opener = launch.opener.process;
    launched.first_stderr = sp_descriptor_identify(STDERR_FILENO);
    sp_find_error_stream = find_error_stream;
    launched.is_active = sp_channel_add(&participant->channel) == 0;
    if (launched.is_active)
        sp_mpi_rank_attach(participant);
    /* Other processes get a journal when they first need one. */
    if (launched.is_active && participant->is_opener) {
        sp_descriptor_keep(&launched.error_stream, STDERR_FILENO);
        sp_channel_recording(&participant->channel);
    } else if (participant->channel.is_sampled) {
        sp_routes_open_sampled();
    }
    return launched.is_active;
}

struct sp_participant *sp_launched_participant(void)
{
    return launched.is_active ? &launched.participant : NULL;
}

void sp_launched_conclude(int exit_status, bool is_normal)
{
    struct sp_participant *participant = sp_launched_participant();
    if (!participant || !participant->channel.recording)
        return;
    const struct sp_lane *lane = sp_routes_own_lane(&participant->channel);
    bool is_in_work = sp_mpi_rank_is_active() || (lane && sp_lane_has_open_calls(lane));
    bool gives_up = is_normal ? sp_mpi_rank_is_active() && exit_status != 0 : is_in_work;
    sp_post_finalize_conclude(participant, exit_status);
    sp_participant_conclude(participant, gives_up ? SP_JOURNAL_ABANDONED : SP_JOURNAL_FINISHED,
                            exit_status, is_normal);
}

void sp_launched_depart(void)
{
    struct sp_participant *participant = sp_launched_participant();
    struct sp_recording *recording = participant ? participant->channel.recording : NULL;
    if (!recording)
        return;
    const struct sp_run_folder *folder = &participant->folder;
    bool is_late = outlives_opener(participant);
    if (is_late && sp_rank_presence(folder, participant->job.rank) == SP_RANK_ABSENT)
        return;
    sp_participant_save(participant, recording,
                        participant->job.size > participant->job.local_size);
    if (participant->is_opener || is_late)
        sp_recording_vacate(recording);
    else
        sp_recording_seal(recording);
    /* The last of the processes that the rank left behind completes the profile. */
    is_late =
        is_late && (recording->store.header->flags & SP_JOURNAL_COUNTS) &&
        sp_rank_presence(folder, participant->job.rank) == SP_RANK_LEFT &&
        !sp_participant_has_other_process(participant, SP_JOURNAL_COUNTS, SP_JOURNAL_CHECKPOINT);
    if (is_late)
        sp_run_mark(folder, SP_MARK_LATE);
    else if (!participant->is_opener)
        return;
    struct sp_departure departure = {.folder = folder,
                                     .rank = participant->job.rank,
                                     .grace_ms = SP_GRACE_MS,
                                     .quiet = folder->options.quiet || is_late,
                                     .has_failed = recording->store.header->exit_status > 0};
    sp_depart(&departure);
}
