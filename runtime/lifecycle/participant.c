#include "runtime/life/member.h"

#include <errno.h>
#include <string.h>

#include "runtime/base/files.h"
#include "runtime/journal/guard.h"
#include "runtime/journal/headers.h"
#include "runtime/life/counting.h"
#include "runtime/life/describe.h"
#include "runtime/life/time_axis.h"
#include "runtime/modules/gpu/process.h"
#include "runtime/modules/memory/tracking.h"
#include "runtime/modules/sampling/sampler.h"
#include "runtime/record/cost.h"
#include "runtime/record/saving.h"
#include "runtime/run/joining.h"
#include "runtime/run/marks.h"
#include "runtime/run/observations.h"

static bool holds_hardware(const struct sp_member *member)
{
    return member->backend != SP_BACKEND_AUTO && member->backend != SP_BACKEND_OS;
}

/* Starting LIKWID takes a second, which is not the program's. */
static void start_counters(struct sp_member *member, struct sp_recording_setup *setup)
{
    struct sp_counting_wish wish = {&member->folder, &member->job, member->backend,
                                    member->exclusive_cpus};
    struct sp_origin before = sp_origin_now();
    sp_counting_start(&wish, setup);
    if (before.clock.monotonic_ns - setup->origin.clock.monotonic_ns < 10000000)
        setup->origin = sp_origin_now();
}

struct sp_recording *sp_member_record(struct sp_member *member)
{
    char folder[PATH_MAX];
    sp_rank_path(folder, member->folder.local, member->job.rank, "");
    char mirror[PATH_MAX];
    sp_rank_path(mirror, member->folder.shared, member->job.rank, "");
    if (member->is_opener && member->folder.kind == SP_RUN_SESSION)
        sp_observer_start(&member->folder, member->job.rank, -1);
    struct sp_recording_setup setup = {.folder = folder,
                                       .mirror = member->folder.node_place ? mirror : NULL,
                                       .shares_max_size = member->folder.has_default_size,
                                       .options = &member->folder.options,
                                       .origin = member->origin,
                                       .flags = member->is_opener ? SP_JOURNAL_OPENER : 0};
    bool leaves_counters = holds_hardware(member) && sp_process_is_wrapper();
    if (member->backend != SP_BACKEND_AUTO && !leaves_counters)
        start_counters(member, &setup);
    struct sp_recording *recording = sp_recording_create(&setup);
    if (!recording) {
        sp_warn("out of memory; this process is not profiled");
        return NULL;
    }
    recording->may_outlive_run = !member->is_opener && member->folder.kind == SP_RUN_SESSION;
    sp_gpu_join(recording, setup.options);
    sp_time_axis_recall(recording);
    sp_describe_member(recording, setup.options);
    sp_describe_cpus(recording, member->pinning);
    if (leaves_counters)
        sp_recording_set_property(recording, "counters_left_to_program", "1");
    if (member->note[0])
        sp_recording_note(recording, member->note);
    sp_counting_add_notes(recording);
    if (member->is_opener || member->folder.kind == SP_RUN_LAUNCH)
        recording->store.header->event_cost_ticks = sp_measure_call_cost(recording->counter_plugin);
    return recording;
}

static void opened(struct sp_channel *channel)
{
    if (channel->sample_hz)
        sp_sampler_start(channel->recording, channel->sample_hz);
    if (channel->samples_memory)
        sp_memory_track(channel->recording);
}

void sp_member_prepare_channel(struct sp_member *member)
{
    const struct sp_options *options = &member->folder.options;
    if (member->folder.kind == SP_RUN_SESSION)
        sp_guard_follow_handlers();
    member->channel = (struct sp_channel){.is_switched_off = options->off,
                                          .sample_hz = options->sample_hz,
                                          .samples_memory = options->memory,
                                          .holds_hardware = holds_hardware(member),
                                          .opened = opened};
}

void sp_member_entered(struct sp_channel *channel, struct sp_recording *recording)
{
    (void)channel;
    recording->store.header->flags |= SP_JOURNAL_HAS_REGIONS;
    sp_counting_start_markers();
}

void sp_member_forked(struct sp_channel *channel)
{
    struct sp_member *member = (struct sp_member *)channel;
    member->is_opener = false;
    member->origin = sp_origin_now();
}

static void note_lost_observer(const struct sp_member *member)
{
    if (sp_observer_is_lost(&member->folder, member->job.rank))
        sp_recording_note(member->channel.recording,
                          "the observer process did not start or was killed, so peak memory is "
                          "that of the rank's largest process");
}

void sp_member_conclude(struct sp_member *member, enum sp_journal_state state, int exit_status,
                        bool is_normal)
{
    struct sp_recording *recording = member->channel.recording;
    if (is_normal)
        sp_gpu_update(recording);
    sp_channel_keep_reading(&member->channel);
    sp_memory_note_resident(0);
    sp_recording_set_state(recording, state, exit_status);
    if (is_normal) {
        sp_counting_add_notes(recording);
        sp_sampler_add_notes(recording);
        if (recording->store.header->flags & (SP_JOURNAL_OPENER | SP_JOURNAL_MPI_RANK))
            note_lost_observer(member);
    }
}

/* Thousands of workers must not leave thousands of files. */
static bool pack_ended_child(const struct sp_member *member, struct sp_recording *recording)
{
    const struct sp_journal_header *header = recording->store.header;
    return !member->is_opener && !(header->flags & SP_JOURNAL_MPI_RANK) &&
           header->state >= SP_JOURNAL_FINISHED && sp_recording_pack(recording) == 0;
}

int sp_member_save(struct sp_member *member, struct sp_recording *recording, bool for_other_nodes)
{
    const struct sp_run_folder *folder = &member->folder;
    char shared[PATH_MAX];
    if (sp_sampler_remove_unused(recording) || pack_ended_child(member, recording))
        return 0;
    /* A child ends in the middle of the job, which must not wait for a file server then. */
    bool is_rank = member->is_opener || (recording->store.header->flags & SP_JOURNAL_MPI_RANK);
    if (is_rank || !sp_store_is_on_disk(&recording->store))
        sp_run_folder_restore(folder, member->job.rank);
    sp_rank_path(shared, folder->shared, member->job.rank, "");
    if (sp_recording_save(recording, shared, for_other_nodes) == 0 &&
        (!is_rank || !for_other_nodes ||
         sp_run_folder_mirror(folder, member->job.rank, SP_MIRROR_ALL) == 0))
        return 0;
    /* Each of its workers would say the same. */
    struct sp_error warning;
    sp_fail(&warning, "rank %d cannot save its journal in %s: %m", member->job.rank, shared);
    if (is_rank || sp_rank_mark(folder, member->job.rank, SP_MARK_FAILED) == 0 || errno != EEXIST)
        sp_warn("%s", warning.text);
    return -1;
}

bool sp_member_is_present(const struct sp_member *member)
{
    char folder[PATH_MAX];
    sp_rank_path(folder, member->folder.local, member->job.rank, "");
    if (strcmp(member->folder.local, member->folder.shared) != 0)
        return sp_exists(folder);
    return sp_rank_presence(&member->folder, member->job.rank) == SP_RANK_PRESENT;
}

bool sp_member_has_other_process(const struct sp_member *member, unsigned flag,
                                 enum sp_journal_state last_state)
{
    char folder[PATH_MAX];
    sp_rank_path(folder, member->folder.local, member->job.rank, "");
    return sp_headers_show_other_process(folder, flag, last_state);
}

/* The rank's other processes ask where they record, so that they never wait for a file server. */
void sp_member_mark_written(const struct sp_member *member)
{
    char path[PATH_MAX];
    sp_rank_mark(&member->folder, member->job.rank, SP_MARK_WRITTEN);
    sp_rank_path(path, member->folder.local, member->job.rank, SP_MARK_WRITTEN);
    if (sp_run_folder_has_local(&member->folder))
        sp_create_marker(path);
}

bool sp_member_was_written(const struct sp_member *member)
{
    char path[PATH_MAX];
    sp_rank_path(path, member->folder.local, member->job.rank, SP_MARK_WRITTEN);
    return sp_exists(path);
}
