#include "runtime/lifecycle/participant.h"

#include <errno.h>
#include <string.h>

#include "runtime/base/files.h"
#include "runtime/journal/guard.h"
#include "runtime/journal/headers.h"
#include "runtime/lifecycle/counting.h"
#include "runtime/lifecycle/describe.h"
#include "runtime/lifecycle/time_axis.h"
#include "runtime/modules/operations.h"
#include "runtime/modules/sampling/sampler.h"
#include "runtime/record/cost.h"
#include "runtime/record/routes.h"
#include "runtime/record/saving.h"
#include "runtime/run/joining.h"
#include "runtime/run/marks.h"
#include "runtime/run/observations.h"

static bool holds_hardware(const struct sp_participant *participant)
{
    return participant->backend != SP_BACKEND_AUTO && participant->backend != SP_BACKEND_OS;
}

/* Starting LIKWID takes a second, which is not the program's. */
static void start_counters(struct sp_participant *participant, struct sp_recording_setup *setup)
{
    struct sp_counting_settings settings = {&participant->folder, &participant->job,
                                            participant->backend, participant->exclusive_cpus};
    struct sp_origin before = sp_origin_now();
    sp_counting_start(&settings, setup);
    if (before.clock.monotonic_ns - setup->origin.clock.monotonic_ns < 10000000)
        setup->origin = sp_origin_now();
}

struct sp_recording *sp_participant_record(struct sp_participant *participant)
{
    char folder[PATH_MAX];
    sp_rank_path(folder, participant->folder.local, participant->job.rank, "");
    char mirror[PATH_MAX];
    sp_rank_path(mirror, participant->folder.shared, participant->job.rank, "");
    if (participant->is_opener && participant->folder.kind == SP_RUN_SESSION)
        sp_observer_start(&participant->folder, participant->job.rank, -1);
    struct sp_recording_setup setup = {.folder = folder,
                                       .mirror = participant->folder.node_place ? mirror : NULL,
                                       .shares_max_size = participant->folder.has_default_size,
                                       .options = &participant->folder.options,
                                       .origin = participant->origin,
                                       .flags = participant->is_opener ? SP_JOURNAL_OPENER : 0};
    bool leaves_counters = holds_hardware(participant) && sp_process_is_wrapper();
    if (participant->backend != SP_BACKEND_AUTO && !leaves_counters)
        start_counters(participant, &setup);
    struct sp_recording *recording = sp_recording_create(&setup);
    if (!recording) {
        sp_warn("out of memory; this process is not profiled");
        return NULL;
    }
    recording->may_outlive_run =
        !participant->is_opener && participant->folder.kind == SP_RUN_SESSION;
    sp_time_axis_recall(recording);
    sp_describe_participant(recording, setup.options);
    sp_describe_cpus(recording, participant->pinning);
    if (leaves_counters)
        sp_recording_set_property(recording, "counters_left_to_program", "1");
    if (participant->note[0])
        sp_recording_note(recording, participant->note);
    sp_counting_add_notes(recording);
    if (participant->is_opener || participant->folder.kind == SP_RUN_LAUNCH)
        recording->store.header->event_cost_ticks = sp_measure_call_cost(recording->counter_plugin);
    return recording;
}

int sp_participant_open_modules(struct sp_channel *channel)
{
    int result = channel->sample_hz ? sp_sampler_start(channel->recording, channel->sample_hz) : 0;
    sp_modules_open(channel->recording, &((struct sp_participant *)channel)->folder.options);
    return result;
}

static void opened(struct sp_channel *channel)
{
    sp_participant_open_modules(channel);
}

void sp_participant_prepare_channel(struct sp_participant *participant)
{
    const struct sp_options *options = &participant->folder.options;
    if (participant->folder.kind == SP_RUN_SESSION)
        sp_guard_follow_handlers();
    participant->channel = (struct sp_channel){.is_switched_off = options->off,
                                               .is_sampled = sp_options_sample_stacks(options),
                                               .holds_hardware = holds_hardware(participant),
                                               .opened = opened};
}

void sp_participant_entered(struct sp_channel *channel, struct sp_recording *recording)
{
    (void)channel;
    recording->store.header->flags |= SP_JOURNAL_HAS_REGIONS;
    sp_counting_start_markers();
}

void sp_participant_forked(struct sp_channel *channel)
{
    struct sp_participant *participant = (struct sp_participant *)channel;
    participant->is_opener = false;
    participant->origin = sp_origin_now();
}

static void note_lost_observer(const struct sp_participant *participant)
{
    if (sp_observer_is_lost(&participant->folder, participant->job.rank))
        sp_recording_note(participant->channel.recording,
                          "the observer process did not start or was killed, so peak memory is "
                          "that of the rank's largest process");
}

void sp_participant_conclude(struct sp_participant *participant, enum sp_journal_state state,
                             int exit_status, bool is_normal)
{
    struct sp_recording *recording = participant->channel.recording;
    if (is_normal)
        sp_modules_flush(recording);
    sp_routes_keep_reading(&participant->channel);
    sp_modules_close(recording, is_normal);
    sp_recording_set_state(recording, state, exit_status);
    if (is_normal) {
        sp_counting_add_notes(recording);
        if (recording->store.header->flags & (SP_JOURNAL_OPENER | SP_JOURNAL_MPI_RANK))
            note_lost_observer(participant);
    }
}

/* Thousands of workers must not leave thousands of files. */
static bool pack_ended_child(const struct sp_participant *participant,
                             struct sp_recording *recording)
{
    const struct sp_journal_header *header = recording->store.header;
    return !participant->is_opener && !(header->flags & SP_JOURNAL_MPI_RANK) &&
           header->state >= SP_JOURNAL_FINISHED && sp_recording_pack(recording) == 0;
}

int sp_participant_save(struct sp_participant *participant, struct sp_recording *recording,
                        bool for_other_nodes)
{
    const struct sp_run_folder *folder = &participant->folder;
    char shared[PATH_MAX];
    if (sp_modules_remove_unused(recording) || pack_ended_child(participant, recording))
        return 0;
    /* A child ends in the middle of the job, which must not wait for a file server then. */
    bool is_rank = participant->is_opener || (recording->store.header->flags & SP_JOURNAL_MPI_RANK);
    if (is_rank || !sp_store_is_on_disk(&recording->store))
        sp_run_folder_restore(folder, participant->job.rank);
    sp_rank_path(shared, folder->shared, participant->job.rank, "");
    if (sp_recording_save(recording, shared, for_other_nodes) == 0 &&
        (!is_rank || !for_other_nodes ||
         sp_run_folder_mirror(folder, participant->job.rank, SP_MIRROR_ALL) == 0))
        return 0;
    /* Each of its workers would say the same. */
    struct sp_error warning;
    sp_fail(&warning, "rank %d cannot save its journal in %s: %m", participant->job.rank, shared);
    if (is_rank || sp_run_is_first_to_say(folder, warning.text))
        sp_warn("%s", warning.text);
    return -1;
}

bool sp_participant_is_present(const struct sp_participant *participant)
{
    char folder[PATH_MAX];
    sp_rank_path(folder, participant->folder.local, participant->job.rank, "");
    if (strcmp(participant->folder.local, participant->folder.shared) != 0)
        return sp_exists(folder);
    return sp_rank_presence(&participant->folder, participant->job.rank) == SP_RANK_PRESENT;
}

bool sp_participant_has_other_process(const struct sp_participant *participant, unsigned flag,
                                      enum sp_journal_state last_state)
{
    char folder[PATH_MAX];
    sp_rank_path(folder, participant->folder.local, participant->job.rank, "");
    return sp_headers_show_other_process(folder, flag, last_state);
}

/* The rank's other processes ask where they record, so that they never wait for a file server. */
void sp_participant_mark_written(const struct sp_participant *participant)
{
    char path[PATH_MAX];
    sp_rank_mark(&participant->folder, participant->job.rank, SP_MARK_WRITTEN);
    sp_rank_path(path, participant->folder.local, participant->job.rank, SP_MARK_WRITTEN);
    if (sp_run_folder_has_local(&participant->folder))
        sp_create_marker(path);
}

bool sp_participant_was_written(const struct sp_participant *participant)
{
    char path[PATH_MAX];
    sp_rank_path(path, participant->folder.local, participant->job.rank, SP_MARK_WRITTEN);
    return sp_exists(path);
}
