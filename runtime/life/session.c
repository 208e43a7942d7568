#include "runtime/life/session.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/intern.h"
#include "runtime/concurrency.h"
#include "runtime/life/describe.h"
#include "runtime/life/handover.h"
#include "runtime/life/interception.h"
#include "runtime/life/launched.h"
#include "runtime/life/leftovers.h"
#include "runtime/life/member.h"
#include "runtime/life/setup.h"
#include "runtime/memory/countdown.h"
#include "runtime/record/calls.h"
#include "runtime/record/clock.h"
#include "runtime/record/mpi_calls.h"
#include "runtime/record/saving.h"
#include "runtime/record/shelter.h"
#include "runtime/record/statistics.h"
#include "runtime/run/joining.h"
#include "runtime/steering.h"

struct sp_run {
    struct sp_member member;
    struct sp_options options;
    unsigned flags;
    bool has_folder; /* the rank has joined member.folder, and not yet left it */
    bool was_written, has_ended;
    /* The part of the run that is being written, while the next is recorded. */
    struct sp_member written;
};

/* Opening and writing are serialised, also because they use MPI and HDF5. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sp_run *_Atomic runs[SP_MAX_CHANNELS];

/* A process never uses the folder name of an output twice, since other nodes may remember it. */
static int *next_sequence(const char *output)
{
    enum { SLOTS = 1024 };
    static struct {
        uint64_t output;
        int next;
    } slots[SLOTS];
    uint64_t hash = sp_hash(output, strlen(output));
    size_t slot = hash % SLOTS;
    if (slots[slot].output != hash)
        slots[slot].next = 0;
    slots[slot].output = hash;
    return &slots[slot].next;
}

static int join(struct sp_run *run, struct sp_error *error)
{
    struct sp_member *member = &run->member;
    int *sequence = next_sequence(run->options.output);
    if (sp_run_folder_join(&member->folder, &run->options, &member->job, SP_RUN_SESSION, *sequence,
                           error) < 0)
        return -1;
    *sequence = member->folder.sequence + 1;
    memcpy(run->options.journal_dir, member->folder.options.journal_dir, PATH_MAX);
    memcpy(run->options.archive, member->folder.options.archive, PATH_MAX);
    run->has_folder = true;
    return 0;
}

/* A child records into the part of the run that was open when it was forked. */
static struct sp_recording *open_recording(struct sp_channel *channel)
{
    struct sp_run *run = (struct sp_run *)channel;
    struct sp_member *member = &run->member;
    struct sp_error error;
    if (!member->is_opener &&
        (!run->has_folder ||
         sp_rank_presence(&member->folder, member->job.rank) != SP_RANK_PRESENT))
        return NULL;
    if (!run->has_folder && join(run, &error) < 0) {
        sp_warn("recording stops: %s", error.text);
        return NULL;
    }
    return sp_member_record(member);
}

/* After a checkpoint the next part opens with its first region, but a child cannot open it. A run
 * that is written at exit is left alone, or an empty part would replace the written one. */
static void open_parts_for_child(void)
{
    if (pthread_mutex_trylock(&lock) != 0)
        return;
    struct sp_shelter shelter = sp_shelter_enter();
    for (int slot = 0; slot < SP_MAX_CHANNELS; slot++) {
        struct sp_run *run = runs[slot];
        if (run && run->member.is_opener && !run->has_folder && !run->has_ended &&
            !(run->flags & SP_RUN_WRITE_AT_EXIT))
            sp_channel_recording(&run->member.channel);
    }
    sp_shelter_leave(shelter);
    pthread_mutex_unlock(&lock);
}

static void watch_forks(void)
{
    pthread_atfork(open_parts_for_child, NULL, NULL);
}

static void forked(struct sp_channel *channel)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    sp_member_forked(channel);
}

static int start(struct sp_run *run, const char *const *settings, int rank, struct sp_error *error)
{
    struct sp_member *member = &run->member;
    if (sp_setup_member(member, &run->options, settings, rank, error) < 0)
        return SP_ERR_INVALID_ARGUMENT;
    if (join(run, error) < 0)
        return SP_ERR_IO;
    sp_clock_choose(run->options.clock);
    bool records_mpi = run->options.mpi_calls && !run->options.no_mpi_calls;
    if (records_mpi)
        sp_interception_start();
    member->origin = sp_origin_now();
    sp_member_prepare_channel(member);
    member->channel.reach = run->flags & SP_RUN_DEFAULT ? SP_REACH_DEFAULT : SP_REACH_NAMED;
    member->channel.root_tid = run->flags & SP_RUN_ROOT ? gettid() : 0;
    member->channel.records_mpi = records_mpi;
    member->channel.open = open_recording;
    member->channel.entered = sp_member_entered;
    member->channel.forked = forked;
    if (sp_channel_add(&member->channel) < 0) {
        sp_run_folder_withdraw(&member->folder, member->job.rank);
        sp_fail(error, "at most %d runs can be open at once", SP_MAX_CHANNELS);
        return SP_ERR_NO_MEMORY;
    }
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    sp_channel_recording(&member->channel);
    runs[member->channel.slot] = run;
    return SP_OK;
}

int sp_session_open(const char *const *settings, unsigned flags, int rank, struct sp_run **run,
                    struct sp_error *error)
{
    struct sp_shelter shelter = sp_shelter_enter();
    int status = SP_ERR_NO_MEMORY;
    sp_fail(error, "out of memory");
    if ((*run = calloc(1, sizeof **run))) {
        (*run)->flags = flags;
        pthread_mutex_lock(&lock);
        status = start(*run, settings, rank, error);
        pthread_mutex_unlock(&lock);
    }
    if (status != SP_OK) {
        free(*run);
        *run = NULL;
    }
    sp_shelter_leave(shelter);
    return status;
}

int sp_run_open(const char *const *settings, unsigned flags, struct sp_run **run,
                struct sp_error *error)
{
    return sp_session_open(settings, flags, 0, run, error);
}

static void start_next_part(struct sp_channel *channel)
{
    struct sp_run *run = (struct sp_run *)channel;
    run->written = run->member;
    run->member.origin = sp_origin_now();
    run->has_folder = false;
}

static int write_locked(struct sp_run *run, unsigned flags, int exit_status,
                        struct sp_write_result *result)
{
    struct sp_member *member = &run->member;
    *result = (struct sp_write_result){.is_root = member->job.rank == 0 && member->is_opener};
    memcpy(result->file, run->options.output, sizeof result->file);
    if (run->has_ended)
        return SP_ERR_INACTIVE;
    /* A rank without regions takes part too, and regions that are open carry over. */
    if (member->is_opener)
        sp_channels_route(&member->channel, false);
    sp_interception_explain(member);
    if (member->channel.recording)
        sp_member_conclude(member, SP_JOURNAL_FINISHED, exit_status, true);
    run->has_ended = (flags & SP_WRITE_LAST) || !member->is_opener;
    run->was_written = true;
    struct sp_recording *recording =
        sp_channel_detach(&member->channel, !run->has_ended, start_next_part);
    int status = member->is_opener ? SP_ERR_IO : SP_OK;
    int64_t countdown = sp_allocations_hide();
    sp_own_mpi_begin();
    if (recording && member->is_opener)
        status = sp_hand_over(&run->written, recording, flags, result);
    else if (recording)
        sp_recording_seal(recording);
    sp_own_mpi_end();
    sp_allocations_reveal(countdown);
    sp_recording_release(recording);
    return status;
}

int sp_run_write(struct sp_run *run, unsigned flags, struct sp_write_result *result)
{
    struct sp_shelter shelter = sp_shelter_enter();
    pthread_mutex_lock(&lock);
    int status = write_locked(run, flags, -1, result);
    /* Samples cannot wait for the next region to open the next part. */
    if (sp_channel_is_sampled(&run->member.channel) && !(run->flags & SP_RUN_WRITE_AT_EXIT))
        sp_channel_recording(&run->member.channel);
    pthread_mutex_unlock(&lock);
    sp_shelter_leave(shelter);
    return status;
}

static void discard(struct sp_run *run)
{
    struct sp_member *member = &run->member;
    if (member->channel.recording && !member->is_opener)
        sp_member_conclude(member, SP_JOURNAL_FINISHED, -1, true);
    struct sp_recording *recording = sp_channel_detach(&member->channel, false, NULL);
    if (recording)
        sp_recording_seal(recording);
    sp_recording_release(recording);
    if (run->has_folder && member->is_opener)
        sp_run_folder_withdraw(&member->folder, member->job.rank);
    run->has_folder = false;
    run->has_ended = true;
}

void sp_run_close(struct sp_run *run)
{
    if (!run)
        return;
    struct sp_shelter shelter = sp_shelter_enter();
    pthread_mutex_lock(&lock);
    runs[run->member.channel.slot] = NULL;
    discard(run);
    sp_channel_remove(&run->member.channel);
    pthread_mutex_unlock(&lock);
    free(run);
    sp_shelter_leave(shelter);
}

static void start_afresh(struct sp_channel *channel)
{
    ((struct sp_run *)channel)->member.origin = sp_origin_now();
}

static int reset_locked(struct sp_run *run)
{
    struct sp_channel *channel = &run->member.channel;
    struct sp_recording *recording = sp_channel_detach(channel, true, start_afresh);
    if (recording) {
        sp_recording_seal(recording);
        unlink(recording->store.path);
        unlink(recording->spool.path);
    }
    sp_recording_release(recording);
    return sp_channel_recording(channel) ? SP_OK : SP_ERR_INACTIVE;
}

int sp_session_reset(struct sp_run *run)
{
    struct sp_shelter shelter = sp_shelter_enter();
    int status = SP_ERR_INACTIVE;
    pthread_mutex_lock(&lock);
    for (int slot = 0; slot < SP_MAX_CHANNELS; slot++)
        if (runs[slot] == run && !run->has_ended)
            status = reset_locked(run);
    pthread_mutex_unlock(&lock);
    sp_shelter_leave(shelter);
    return status;
}

const char *sp_run_output(const struct sp_run *run)
{
    return run->options.output;
}

void sp_run_track(struct sp_run *run)
{
    sp_channel_track(&run->member.channel);
}

const struct sp_channel *sp_session_caller(const struct sp_run *run)
{
    return run && !(run->flags & SP_RUN_DEFAULT) ? &run->member.channel : NULL;
}

/* Stands for a run that is not there, whose calls reach only the launcher's. */
static const struct sp_channel no_channel;

const struct sp_channel *sp_run_channel(const struct sp_run *run)
{
    return run ? &run->member.channel : &no_channel;
}

bool sp_run_record_mpi_calls(struct sp_run *run, bool is_wanted)
{
    struct sp_shelter shelter = sp_shelter_enter();
    bool did = run->member.channel.records_mpi;
    if (is_wanted && !did)
        sp_interception_start();
    run->member.channel.records_mpi = is_wanted;
    sp_channels_epoch++;
    sp_shelter_leave(shelter);
    return did;
}

bool sp_run_journals(const struct sp_run *run, struct sp_run_folder *folder, int *rank)
{
    const struct sp_member *member = run ? &run->member : sp_launched_member();
    if (!member || !member->channel.recording)
        return false;
    *folder = member->folder;
    *rank = member->job.rank;
    return true;
}

int sp_run_count_calls(const struct sp_run *run, uint64_t **calls, size_t *length)
{
    const struct sp_member *member = run ? &run->member : sp_launched_member();
    struct sp_shelter shelter = sp_shelter_enter();
    struct sp_recording *recording = member ? sp_channel_hold_recording(&member->channel) : NULL;
    int result = recording ? sp_statistics_count_calls(recording, calls, length) : 0;
    sp_recording_release(recording);
    sp_shelter_leave(shelter);
    return result < 0 ? SP_ERR_NO_MEMORY : SP_OK;
}

void sp_run_keep_source(struct sp_run *run, int region, const char *text)
{
    struct sp_shelter shelter = sp_shelter_enter();
    struct sp_recording *recording = sp_channel_hold_recording(&run->member.channel);
    if (recording)
        sp_recording_add_source(recording, region, text);
    sp_recording_release(recording);
    sp_shelter_leave(shelter);
}

int sp_run_begin(struct sp_run *run, int region)
{
    return sp_calls_begin(sp_run_channel(run), region);
}

int sp_run_end(struct sp_run *run, int region)
{
    return sp_calls_end(sp_run_channel(run), region);
}

void sp_sessions_describe_cpus(const char *pinning)
{
    pthread_mutex_lock(&lock);
    for (int slot = 0; slot < SP_MAX_CHANNELS; slot++)
        if (runs[slot] && runs[slot]->member.channel.recording)
            sp_describe_cpus(runs[slot]->member.channel.recording, pinning);
    pthread_mutex_unlock(&lock);
}

/* Leaves the journal as it is, for scope-merge or for the process that opened the run. */
static void keep(struct sp_run *run, int exit_status, bool is_normal)
{
    struct sp_member *member = &run->member;
    struct sp_recording *recording = member->channel.recording;
    if (!recording)
        return;
    const struct sp_lane *lane = sp_channel_own_lane(&member->channel);
    bool is_in_work = member->is_opener || (lane && sp_lane_has_open_calls(lane));
    sp_member_conclude(member,
                       !is_normal && is_in_work ? SP_JOURNAL_ABANDONED : SP_JOURNAL_FINISHED,
                       exit_status, is_normal);
    if (sp_rank_presence(&member->folder, member->job.rank) == SP_RANK_PRESENT || member->is_opener)
        sp_member_save(member, recording, true);
    if (member->is_opener && member->job.rank == 0)
        sp_warn("the run was never finalized; its profile can be made with: scope-merge %s",
                run->options.output);
}

/* Another thread may hold the lock for good, so exit does not wait for it. */
void sp_sessions_end(int exit_status, bool is_normal)
{
    is_normal = is_normal && pthread_mutex_trylock(&lock) == 0;
    for (int slot = 0; slot < SP_MAX_CHANNELS; slot++) {
        struct sp_run *run = runs[slot];
        struct sp_write_result result;
        if (!run || run->has_ended)
            continue;
        bool is_ours = is_normal && run->member.is_opener;
        if (is_ours && (run->flags & SP_RUN_WRITE_AT_EXIT) &&
            (run->has_folder || !run->was_written))
            write_locked(run, SP_WRITE_LAST | (exit_status ? SP_WRITE_ALONE : 0), exit_status,
                         &result);
        else if (is_ours && run->was_written)
            discard(run);
        else
            keep(run, exit_status, is_normal);
    }
    if (is_normal) {
        sp_leftovers_remove();
        pthread_mutex_unlock(&lock);
    }
}
