#include "runtime/lifecycle/session.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/intern.h"
#include "runtime/base/stack.h"
#include "runtime/lifecycle/describe.h"
#include "runtime/lifecycle/interception.h"
#include "runtime/lifecycle/session_run.h"
#include "runtime/lifecycle/session_write.h"
#include "runtime/lifecycle/setup.h"
#include "runtime/own_work.h"
#include "runtime/record/clock.h"
#include "runtime/record/routes.h"
#include "runtime/record/saving.h"
#include "runtime/run/address.h"
#include "runtime/run/joining.h"

/* Opening and writing are serialised, also because they use MPI and HDF5. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sp_run *_Atomic runs[SP_MAX_CHANNELS];

/* The arguments and results of what runs through call_locked(). */
struct request {
    struct sp_run *run;
    const char *const *settings;
    const char *address;
    char *new_address;
    unsigned flags;
    int rank, exit_status, status;
    struct sp_error *error;
    struct sp_write_result *result;
};

/* On a stack of our own, since the caller may be a fiber with only a few KiB. */
static int call_locked(size_t stack_size, void (*work)(void *request), struct request *request)
{
    SP_OWN_WORK_SCOPE;
    pthread_mutex_lock(&lock);
    if (sp_stack_call(stack_size, work, request) < 0 &&
        sp_stack_call(SP_STACK_SMALL, work, request) < 0)
        work(request);
    pthread_mutex_unlock(&lock);
    return request->status;
}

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
    for (int tries = 0; slots[slot].output && slots[slot].output != hash && tries < SLOTS; tries++)
        slot = (slot + 1) % SLOTS;
    if (slots[slot].output != hash)
        slots[slot].next = 0;
    slots[slot].output = hash;
    return &slots[slot].next;
}

static int join(struct sp_run *run, struct sp_error *error)
{
    struct sp_participant *participant = &run->participant;
    int *sequence = next_sequence(run->options.output);
    if (sp_run_folder_join(&participant->folder, &run->options, &participant->job, SP_RUN_SESSION,
                           *sequence, error) < 0)
        return -1;
    *sequence = participant->folder.sequence + 1;
    memcpy(run->options.journal_dir, participant->folder.options.journal_dir, PATH_MAX);
    memcpy(run->options.archive, participant->folder.options.archive, PATH_MAX);
    run->has_folder = true;
    return 0;
}

/* A child records into the segment of the run that was open when it was forked. */
static struct sp_recording *open_recording(struct sp_channel *channel)
{
    struct sp_run *run = (struct sp_run *)channel;
    struct sp_participant *participant = &run->participant;
    struct sp_error error;
    if (run->has_ended)
        return NULL;
    if (!participant->is_opener && (!run->has_folder || !sp_participant_is_present(participant)))
        return NULL;
    if (!run->has_folder && join(run, &error) < 0) {
        sp_warn("recording stops: %s", error.text);
        return NULL;
    }
    return sp_participant_record(participant);
}

/* After a checkpoint the next segment opens with its first region, but a child cannot open it. */
static void open_segments_for_child(void)
{
    if (pthread_mutex_trylock(&lock) != 0)
        return;
    SP_OWN_WORK_SCOPE;
    for (int slot = 0; slot < SP_MAX_CHANNELS; slot++) {
        struct sp_run *run = runs[slot];
        if (run && run->participant.is_opener && !run->has_folder && !run->has_ended)
            sp_channel_recording(&run->participant.channel);
    }
    pthread_mutex_unlock(&lock);
}

static void watch_forks(void)
{
    pthread_atfork(open_segments_for_child, NULL, NULL);
}

static void forked(struct sp_channel *channel)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    sp_participant_forked(channel);
}

static int add_channel(struct sp_run *run, bool records_mpi)
{
    struct sp_participant *participant = &run->participant;
    sp_clock_choose(run->options.clock);
    participant->origin = sp_origin_now();
    sp_participant_prepare_channel(participant);
    participant->channel.reach = run->flags & SP_RUN_DEFAULT ? SP_REACH_DEFAULT : SP_REACH_NAMED;
    participant->channel.root_tid = run->flags & SP_RUN_ROOT ? gettid() : 0;
    participant->channel.records_calls[SP_CLASS_MPI] = records_mpi;
    participant->channel.open = open_recording;
    participant->channel.entered = sp_participant_entered;
    participant->channel.forked = forked;
    if (sp_channel_add(&participant->channel) < 0)
        return -1;
    runs[participant->channel.slot] = run;
    return 0;
}

/* Once for the job, and for all the runs that a loop starts. */
static void warn_of_no_profile(const struct sp_run *run, const struct sp_error *cause)
{
    static uint64_t latest;
    uint64_t hash = sp_hash(cause->text, strlen(cause->text));
    if (run->flags & SP_RUN_QUIET)
        return;
    if (run->participant.job.rank == 0 && hash != latest)
        sp_warn("no profile will be written: %s", cause->text);
    latest = hash;
}

static int start(struct sp_run *run, const char *const *settings, int rank, struct sp_error *error)
{
    struct sp_participant *participant = &run->participant;
    if (sp_setup_participant(participant, &run->options, settings, rank, error) < 0)
        return SP_ERR_INVALID_ARGUMENT;
    if (join(run, error) < 0) {
        if (errno == EINVAL)
            return SP_ERR_IO;
        warn_of_no_profile(run, error);
        run->has_ended = true;
    }
    bool records_mpi = run->has_folder && run->options.mpi_calls && !run->options.no_mpi_calls;
    if (records_mpi)
        sp_interception_start();
    if (add_channel(run, records_mpi) < 0) {
        if (run->has_folder)
            sp_run_folder_withdraw(&participant->folder, participant->job.rank);
        sp_fail(error, "at most %d runs can be open at once", SP_MAX_CHANNELS);
        return SP_ERR_NO_MEMORY;
    }
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    sp_channel_recording(&participant->channel);
    return SP_OK;
}

static void open_run(void *context)
{
    struct request *request = context;
    struct sp_run *run = calloc(1, sizeof *run);
    sp_fail(request->error, "out of memory");
    if (!run)
        return;
    run->flags = request->flags;
    request->status = start(run, request->settings, request->rank, request->error);
    if (request->status == SP_OK)
        request->run = run;
    else
        free(run);
}

int sp_session_open(const char *const *settings, unsigned flags, int rank, struct sp_run **run,
                    struct sp_error *error)
{
    struct request request = {.settings = settings,
                              .flags = flags,
                              .rank = rank,
                              .status = SP_ERR_NO_MEMORY,
                              .error = error};
    int status = call_locked(SP_STACK_LARGE, open_run, &request);
    *run = request.run;
    return status;
}

int sp_run_open(const char *const *settings, unsigned flags, struct sp_run **run,
                struct sp_error *error)
{
    return sp_session_open(settings, flags, 0, run, error);
}

static void start_next_segment(struct sp_channel *channel)
{
    struct sp_run *run = (struct sp_run *)channel;
    run->written = run->participant;
    run->participant.origin = sp_origin_now();
    run->has_folder = false;
}

/* The child's journal then moves into the rank's pack. */
static void end_in_child(struct sp_participant *participant, struct sp_recording *recording)
{
    if (sp_participant_is_present(participant))
        sp_participant_save(participant, recording, false);
    sp_recording_seal(recording);
}

static int write_locked(struct sp_run *run, unsigned flags, int exit_status,
                        struct sp_write_result *result)
{
    struct sp_participant *participant = &run->participant;
    *result =
        (struct sp_write_result){.is_root = participant->job.rank == 0 && participant->is_opener};
    memcpy(result->file, run->options.output, sizeof result->file);
    if (run->has_ended)
        return SP_ERR_INACTIVE;
    /* A rank without regions takes part too, and regions that are open carry over. */
    if (participant->is_opener)
        sp_routes_find(&participant->channel, false);
    sp_interception_explain(participant);
    if (participant->channel.recording)
        sp_participant_conclude(participant, SP_JOURNAL_FINISHED, exit_status, true);
    run->has_ended = (flags & SP_WRITE_LAST) || !participant->is_opener;
    run->was_written = true;
    bool had_folder = run->has_folder;
    struct sp_recording *recording =
        sp_channel_detach(&participant->channel, !run->has_ended, start_next_segment);
    int status = participant->is_opener ? SP_ERR_IO : SP_OK;
    if ((recording || had_folder) && participant->is_opener)
        status = sp_session_write(&run->written, recording, flags, result);
    else if (recording)
        end_in_child(participant, recording);
    sp_recording_release(recording);
    return status;
}

static void write_run(void *context)
{
    struct request *request = context;
    struct sp_run *run = request->run;
    request->status = write_locked(run, request->flags, request->exit_status, request->result);
    /* Samples cannot wait for the next region to open the next segment, nor that for a file server.
     */
    if (run->participant.channel.is_sampled || run->participant.folder.node_place)
        sp_channel_recording(&run->participant.channel);
}

int sp_run_write(struct sp_run *run, unsigned flags, int exit_status,
                 struct sp_write_result *result)
{
    struct request request = {
        .run = run, .flags = flags, .exit_status = exit_status, .result = result};
    return call_locked(SP_STACK_LARGE, write_run, &request);
}

static void discard(struct sp_run *run)
{
    struct sp_participant *participant = &run->participant;
    if (participant->channel.recording && !participant->is_opener)
        sp_participant_conclude(participant, SP_JOURNAL_FINISHED, -1, true);
    struct sp_recording *recording = sp_channel_detach(&participant->channel, false, NULL);
    if (recording && participant->is_opener)
        sp_recording_seal(recording);
    else if (recording)
        end_in_child(participant, recording);
    sp_recording_release(recording);
    if (run->has_folder && participant->is_opener)
        sp_run_folder_withdraw(&participant->folder, participant->job.rank);
    run->has_folder = false;
    run->has_ended = true;
}

static void remove_run(struct sp_run *run)
{
    runs[run->participant.channel.slot] = NULL;
    discard(run);
    sp_routes_leave(&run->participant.channel);
    sp_channel_remove(&run->participant.channel);
    free(run);
}

static void close_run(void *request)
{
    remove_run(((struct request *)request)->run);
}

void sp_run_close(struct sp_run *run)
{
    if (run)
        call_locked(SP_STACK_LARGE, close_run, &(struct request){.run = run});
}

/* Another thread may have closed it. */
static bool is_open(const struct sp_run *run)
{
    for (int slot = 0; slot < SP_MAX_CHANNELS; slot++)
        if (runs[slot] == run)
            return !run->has_ended;
    return false;
}

static void find_address(void *context)
{
    struct request *request = context;
    const struct sp_run *run = request->run;
    if (!is_open(run) || !run->participant.is_opener)
        return;
    const struct sp_participant *participant = &run->participant;
    struct sp_opener opener = {sp_process_self(), participant->job, participant->exclusive_cpus,
                               participant->backend};
    struct sp_run_folder folder = participant->folder;
    if (!run->has_folder)
        folder.sequence = *next_sequence(run->options.output);
    request->new_address = sp_session_address_create(&opener, &folder);
}

char *sp_run_address(struct sp_run *run, bool is_needed_now)
{
    struct request request = {.run = run};
    if (is_needed_now)
        open_segments_for_child();
    call_locked(SP_STACK_SMALL, find_address, &request);
    return request.new_address;
}

/* Also ends the segments that their openers have written, as a worker may serve many runs in turn.
 */
static bool is_new(const struct sp_run *wanted)
{
    bool is_known = false;
    for (int slot = 0; slot < SP_MAX_CHANNELS; slot++) {
        struct sp_run *run = runs[slot];
        if (!run || !run->has_folder)
            continue;
        const struct sp_participant *participant = &run->participant;
        if (strcmp(participant->folder.shared, wanted->participant.folder.shared) == 0) {
            is_known = true;
        } else if (run->is_unowned && !sp_participant_is_present(participant)) {
            remove_run(run);
        }
    }
    return !is_known;
}

/* Returns false unless the segment at that address is being recorded on this node. */
static bool read_address(const char *address, struct sp_participant *participant)
{
    struct sp_opener opener;
    if (!sp_session_address_parse(address, &opener, &participant->folder))
        return false;
    participant->job = opener.job;
    participant->exclusive_cpus = opener.exclusive_cpus;
    participant->backend = opener.backend;
    return sp_process_liveness(&opener.process) == SP_ALIVE &&
           sp_participant_is_present(participant);
}

static void join_run(void *context)
{
    struct request *request = context;
    struct sp_run *run = calloc(1, sizeof *run);
    if (!run)
        return;
    run->flags = request->flags;
    run->has_folder = true;
    run->is_unowned = run->flags & SP_RUN_DEFAULT;
    bool is_wanted = read_address(request->address, &run->participant) && is_new(run);
    run->options = run->participant.folder.options;
    if (!is_wanted || add_channel(run, false) < 0) {
        free(run);
        return;
    }
    if (run->participant.channel.is_sampled)
        sp_channel_recording(&run->participant.channel);
    request->run = run;
}

struct sp_run *sp_run_join(const char *address, unsigned flags)
{
    struct request request = {.address = address, .flags = flags};
    call_locked(SP_STACK_LARGE, join_run, &request);
    return flags & SP_RUN_DEFAULT ? NULL : request.run;
}

static void start_afresh(struct sp_channel *channel)
{
    ((struct sp_run *)channel)->participant.origin = sp_origin_now();
}

static int reset_locked(struct sp_run *run)
{
    struct sp_channel *channel = &run->participant.channel;
    struct sp_recording *recording = sp_channel_detach(channel, true, start_afresh);
    if (recording)
        sp_recording_discard(recording);
    sp_recording_release(recording);
    return sp_channel_recording(channel) ? SP_OK : SP_ERR_INACTIVE;
}

static void reset_run(void *context)
{
    struct request *request = context;
    if (is_open(request->run))
        request->status = reset_locked(request->run);
}

int sp_session_reset(struct sp_run *run)
{
    return call_locked(SP_STACK_LARGE, reset_run,
                       &(struct request){.run = run, .status = SP_ERR_INACTIVE});
}

void sp_sessions_describe_cpus(const char *pinning)
{
    pthread_mutex_lock(&lock);
    for (int slot = 0; slot < SP_MAX_CHANNELS; slot++)
        if (runs[slot] && runs[slot]->participant.channel.recording)
            sp_describe_cpus(runs[slot]->participant.channel.recording, pinning);
    pthread_mutex_unlock(&lock);
}

/* Leaves the journal as it is, for scope-merge or for the process that opened the run. */
static void keep(struct sp_run *run, int exit_status, bool is_normal)
{
    struct sp_participant *participant = &run->participant;
    struct sp_recording *recording = participant->channel.recording;
    if (!recording)
        return;
    const struct sp_lane *lane = sp_routes_own_lane(&participant->channel);
    bool is_in_work = participant->is_opener || (lane && sp_lane_has_open_calls(lane));
    sp_participant_conclude(participant,
                            !is_normal && is_in_work ? SP_JOURNAL_ABANDONED : SP_JOURNAL_FINISHED,
                            exit_status, is_normal);
    if (participant->is_opener || sp_participant_is_present(participant))
        sp_participant_save(participant, recording, true);
    if (participant->is_opener && participant->job.rank == 0)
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
        bool is_ours = is_normal && run->participant.is_opener;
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
        sp_kept_journals_remove();
        pthread_mutex_unlock(&lock);
    }
}
