#include "runtime/record/channels.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/base/stack.h"
#include "runtime/record/clock.h"
#include "runtime/record/saving.h"
#include "runtime/record/shelter.h"
#include "runtime/record/traffic.h"
#include "runtime/scope_profiler.h"

struct binding {
    struct sp_lane *lane;
    uint64_t serial;   /* of the channel that the lane belongs to */
    bool is_inherited; /* the lane is the parent process's */
};

struct thread {
    struct binding bindings[SP_MAX_CHANNELS];
    struct sp_route routes[SP_CALLERS];             /* the last of each */
    const struct sp_counter_plugin *counter_plugin; /* if it has read counters */
};

_Atomic uint64_t sp_channels_epoch = 1;
atomic_int sp_channels_live;
SP_FAST_TLS struct sp_shortcut sp_shortcuts[SP_CALLERS];
const struct sp_channel sp_mpi_caller;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sp_channel *channels[SP_MAX_CHANNELS];
static uint64_t last_serial;
static atomic_bool stopped;
static pthread_once_t prepared = PTHREAD_ONCE_INIT;
static pthread_key_t exit_key; /* 0, which is someone else's key, until then */
static const struct sp_task_hooks *_Atomic tasks;

static SP_FAST_TLS struct thread *self;
/* Making a recording runs other libraries, which may call back into the recorder. */
static SP_FAST_TLS bool holds_lock;

static void lock_channels(void)
{
    pthread_mutex_lock(&lock);
    holds_lock = true;
}

static void unlock_channels(void)
{
    holds_lock = false;
    pthread_mutex_unlock(&lock);
}

void sp_reading_at_entry(struct sp_reading *reading, const struct sp_counter_plugin *plugin,
                         bool is_main_thread)
{
    if (plugin)
        plugin->read(is_main_thread, reading->values);
    reading->ticks = sp_clock_ticks();
}

static enum sp_caller caller_of(const struct sp_channel *named)
{
    return !named ? SP_CALLER_UNNAMED : named == &sp_mpi_caller ? SP_CALLER_MPI : SP_CALLER_NAMED;
}

static void drop_shortcuts(void)
{
    for (int caller = 0; caller < SP_CALLERS; caller++)
        sp_shortcuts[caller].epoch = 0;
}

void sp_shortcut_update(const struct sp_route *route, bool is_plain)
{
    const struct sp_recording *recording = route->lanes[0]->recording;
    is_plain = is_plain && route->count == 1 && !route->is_watched && sp_clock_is_cycles &&
               !sp_recording_is_paused(recording);
    uint64_t epoch = route->epoch | (route->may_switch ? SP_SHORTCUT_FOR_BINDING : 0);
    sp_shortcuts[caller_of(route->named)] = (struct sp_shortcut){
        is_plain ? epoch : 0, route->lanes[0], route->named, &recording->store.header->position};
    /* The other shortcuts may lead to the same lanes. */
    for (int i = 0; i < route->count; i++)
        if (route->lanes[i]->hidden_depth > 0)
            drop_shortcuts();
}

static void retire(struct sp_lane *lane)
{
    struct sp_reading reading;
    sp_reading_at_entry(&reading, lane->recording->counter_plugin, lane->is_main_thread);
    for (struct sp_lane *each = lane; each; each = each->next_side_lane)
        while (sp_lane_has_open_calls(each))
            sp_lane_close(each, &reading);
    sp_timeline_close(&lane->timeline);
    sp_traffic_close(lane);
}

static void leave_thread(void *state)
{
    struct thread *thread = state;
    struct sp_shelter shelter = sp_shelter_enter();
    if (tasks)
        tasks->leave_thread();
    drop_shortcuts();
    self = NULL;
    for (struct binding *b = thread->bindings; b < thread->bindings + SP_MAX_CHANNELS; b++) {
        if (b->lane && !b->is_inherited && !stopped && !b->lane->recording->sealed)
            retire(b->lane);
        sp_lane_destroy(b->lane);
    }
    if (thread->counter_plugin && !stopped)
        thread->counter_plugin->thread_exit();
    free(thread);
    sp_shelter_leave(shelter);
}

/* Other threads may have been anywhere, so what they could be changing is left, not freed. */
static void start_child(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    sp_channels_epoch++;
    for (int slot = 0; slot < SP_MAX_CHANNELS; slot++) {
        struct sp_channel *channel = channels[slot];
        if (self)
            self->bindings[slot].is_inherited = true;
        if (!channel)
            continue;
        if (channel->recording)
            sp_recording_disown(channel->recording);
        channel->recording = NULL;
        channel->root_lane = NULL;
        channel->root_tid = channel->root_tid ? getpid() : 0;
        channel->forked(channel);
    }
    if (self)
        self->counter_plugin = NULL;
}

static void prepare_process(void)
{
    if (pthread_key_create(&exit_key, leave_thread) != 0 ||
        pthread_atfork(NULL, NULL, start_child) != 0)
        stopped = true;
}

int sp_channel_add(struct sp_channel *channel)
{
    pthread_once(&prepared, prepare_process);
    lock_channels();
    int slot = 0;
    while (slot < SP_MAX_CHANNELS && channels[slot])
        slot++;
    if (slot < SP_MAX_CHANNELS) {
        channel->slot = slot;
        channel->serial = ++last_serial;
        channels[slot] = channel;
        sp_channels_live++;
        sp_channels_epoch++;
    }
    unlock_channels();
    return slot < SP_MAX_CHANNELS ? 0 : -1;
}

/* The root's counts start now, and only its own thread can read them. */
static void open_root(struct sp_channel *channel)
{
    struct sp_lane *lane = channel->root_lane =
        sp_lane_create(channel->recording, channel->root_tid);
    if (!lane)
        return;
    bool is_own = lane->tid == gettid();
    struct sp_reading reading;
    for (size_t i = 0; i < channel->recording->counter_count; i++)
        reading.values[i] = NAN;
    sp_reading_at_entry(&reading, is_own ? channel->recording->counter_plugin : NULL,
                        lane->is_main_thread);
    sp_lane_open_root(lane, &reading);
}

static void open_recording(void *context)
{
    struct sp_channel *channel = context;
    channel->recording = channel->open(channel);
    channel->is_watched = true;
    if (!channel->recording)
        return;
    if (channel->root_tid)
        open_root(channel);
    sp_recording_pause(channel->recording, channel->is_paused);
    sp_recording_place_switch(channel->recording, channel->is_switched_off);
    sp_recording_tend(channel->recording);
    channel->opened(channel);
}

static struct sp_recording *recording_of(struct sp_channel *channel)
{
    if (channel->recording || channel->is_off || stopped)
        return channel->recording;
    sp_stack_call(SP_STACK_SMALL, open_recording, channel);
    channel->is_off = !channel->recording;
    return channel->recording;
}

struct sp_recording *sp_channel_recording(struct sp_channel *channel)
{
    lock_channels();
    struct sp_recording *recording = recording_of(channel);
    unlock_channels();
    return recording;
}

struct sp_recording *sp_channel_detach(struct sp_channel *channel, bool resume,
                                       void (*change)(struct sp_channel *channel))
{
    lock_channels();
    struct sp_recording *recording = channel->recording;
    if (recording)
        channel->is_switched_off = sp_recording_is_switched_off(recording);
    sp_lane_destroy(channel->root_lane);
    channel->root_lane = NULL;
    channel->recording = NULL;
    channel->is_off = !resume;
    sp_channels_epoch++;
    if (change)
        change(channel);
    unlock_channels();
    return recording;
}

void sp_channel_remove(struct sp_channel *channel)
{
    sp_recording_release(sp_channel_detach(channel, false, NULL));
    lock_channels();
    channels[channel->slot] = NULL;
    sp_channels_live--;
    sp_channels_epoch++;
    if (self) {
        sp_lane_destroy(self->bindings[channel->slot].lane);
        self->bindings[channel->slot].lane = NULL;
    }
    unlock_channels();
}

void sp_channels_pause(const struct sp_channel *named, bool is_paused)
{
    if (holds_lock || stopped)
        return;
    lock_channels();
    for (int slot = 0; slot < SP_MAX_CHANNELS; slot++) {
        struct sp_channel *channel = channels[slot];
        if (!channel || (named ? channel != named : channel->reach == SP_REACH_NAMED))
            continue;
        channel->is_paused = is_paused;
        if (channel->recording)
            sp_recording_pause(channel->recording, is_paused);
    }
    sp_channels_epoch++;
    unlock_channels();
}

struct sp_recording *sp_channel_hold_recording(const struct sp_channel *channel)
{
    if (holds_lock || stopped)
        return NULL;
    lock_channels();
    struct sp_recording *recording = channel->recording;
    if (recording)
        sp_recording_retain(recording);
    unlock_channels();
    return recording;
}

bool sp_channels_are_recording(void)
{
    bool is_recording = false;
    if (holds_lock || stopped)
        return false;
    lock_channels();
    for (int slot = 0; slot < SP_MAX_CHANNELS; slot++)
        is_recording |=
            channels[slot] && channels[slot]->reach != SP_REACH_NAMED && !channels[slot]->is_off;
    unlock_channels();
    return is_recording;
}

bool sp_channels_current_recording(struct sp_recording **recording)
{
    const struct sp_channel *newest = NULL;
    *recording = NULL;
    if (holds_lock || stopped)
        return false;
    lock_channels();
    for (int slot = 0; slot < SP_MAX_CHANNELS; slot++) {
        const struct sp_channel *channel = channels[slot];
        if (channel && channel->reach != SP_REACH_NAMED && !channel->is_off &&
            (!newest || channel->serial > newest->serial))
            newest = channel;
    }
    if (newest && (*recording = newest->recording))
        sp_recording_retain(*recording);
    unlock_channels();
    return newest != NULL;
}

void sp_channel_watch(struct sp_channel *channel)
{
    lock_channels();
    channel->is_watched = true;
    sp_channels_epoch++;
    unlock_channels();
}

void sp_channel_track(struct sp_channel *channel)
{
    lock_channels();
    channel->is_tracking = true;
    sp_channels_epoch++;
    unlock_channels();
}

void sp_channels_use_tasks(const struct sp_task_hooks *hooks)
{
    atomic_store_explicit(&tasks, hooks, memory_order_release);
}

struct sp_lane *sp_channels_thread_lane(int slot)
{
    return self ? self->bindings[slot].lane : NULL;
}

const struct sp_lane *sp_channels_current_lane(const struct sp_recording *recording)
{
    for (int slot = 0; self && !holds_lock && slot < SP_MAX_CHANNELS; slot++)
        if (self->bindings[slot].lane && self->bindings[slot].lane->recording == recording)
            return tasks ? tasks->current_lane(slot, self->bindings[slot].lane)
                         : self->bindings[slot].lane;
    return NULL;
}

void sp_channels_forget_routes(void)
{
    drop_shortcuts();
    for (int caller = 0; self && caller < SP_CALLERS; caller++)
        self->routes[caller].epoch = 0;
}

struct sp_lane *sp_channel_own_lane(const struct sp_channel *channel)
{
    struct sp_lane *lane = self ? self->bindings[channel->slot].lane : NULL;
    if (lane && lane->recording == channel->recording)
        return lane;
    return channel->root_tid == gettid() ? channel->root_lane : NULL;
}

void sp_channel_keep_reading(const struct sp_channel *channel)
{
    struct sp_lane *lane = sp_channel_own_lane(channel);
    if (!lane || !lane->recording->counter_plugin)
        return;
    struct sp_reading reading;
    sp_reading_at_entry(&reading, lane->recording->counter_plugin, lane->is_main_thread);
    sp_lane_keep_reading(lane, &reading);
}

void sp_channels_stop(void)
{
    stopped = true;
    sp_channels_epoch++;
}

static struct sp_lane *bind_lane(struct binding *binding, struct sp_channel *channel)
{
    struct sp_recording *recording = recording_of(channel);
    struct sp_lane *old = binding->lane;
    if (!recording || (old && old->recording == recording))
        return recording ? old : NULL;
    struct sp_lane *lane;
    if (channel->root_lane && channel->root_tid == gettid()) {
        lane = channel->root_lane;
        channel->root_lane = NULL;
    } else if (!(lane = sp_lane_create(recording, gettid()))) {
        return NULL;
    }
    if (old && binding->serial == channel->serial) {
        struct sp_reading reading;
        sp_reading_at_entry(&reading, recording->counter_plugin, lane->is_main_thread);
        sp_lane_carry_over(lane, old, binding->is_inherited, &reading);
    }
    sp_lane_destroy(old);
    *binding = (struct binding){lane, channel->serial, false};
    return lane;
}

static bool know_thread(void)
{
    if (self)
        return true;
    pthread_once(&prepared, prepare_process);
    if (!stopped && (self = calloc(1, sizeof *self)))
        pthread_setspecific(exit_key, self);
    return self != NULL;
}

void sp_channels_visit_tracking(void (*visit)(const struct sp_channel *channel,
                                              struct sp_lane *lane, void *context),
                                void *context)
{
    if (holds_lock || stopped)
        return;
    struct sp_shelter shelter = sp_shelter_enter();
    lock_channels();
    for (int slot = 0; slot < SP_MAX_CHANNELS; slot++) {
        struct sp_channel *channel = channels[slot];
        struct sp_lane *lane = channel && sp_channel_is_tracking(channel) && know_thread()
                                   ? bind_lane(&self->bindings[slot], channel)
                                   : NULL;
        if (lane && lane->recording->counter_plugin)
            self->counter_plugin = lane->recording->counter_plugin;
        if (lane)
            visit(channel, lane, context);
    }
    unlock_channels();
    sp_shelter_leave(shelter);
}

int sp_channels_sample(int hz, int (*start)(struct sp_recording *recording, int hz))
{
    int status = SP_ERR_INACTIVE;
    if (holds_lock || stopped)
        return status;
    lock_channels();
    for (int slot = 0; slot < SP_MAX_CHANNELS; slot++) {
        struct sp_channel *channel = channels[slot];
        if (!channel || channel->reach == SP_REACH_NAMED || !recording_of(channel))
            continue;
        channel->sample_hz = hz;
        status = start(channel->recording, hz) < 0 ? SP_ERR_UNSUPPORTED : SP_OK;
    }
    unlock_channels();
    return status;
}

void sp_channels_open_sampled(void)
{
    if (holds_lock || stopped)
        return;
    struct sp_shelter shelter = sp_shelter_enter();
    lock_channels();
    for (int slot = 0; slot < SP_MAX_CHANNELS; slot++) {
        struct sp_channel *channel = channels[slot];
        if (channel && sp_channel_is_sampled(channel) && !channel->holds_hardware && know_thread())
            bind_lane(&self->bindings[slot], channel);
    }
    unlock_channels();
    sp_shelter_leave(shelter);
}

static bool reaches(const struct sp_channel *channel, const struct sp_channel *named)
{
    if (named == &sp_mpi_caller)
        return channel->records_mpi;
    return channel->reach == SP_REACH_ALL || channel == named ||
           (!named && channel->reach == SP_REACH_DEFAULT);
}

static void tell_of_entry(void *context)
{
    struct sp_channel *channel = context;
    channel->entered(channel, channel->recording);
}

static void plan_route(struct sp_route *route, const struct sp_channel *named, bool entering)
{
    *route = (struct sp_route){.epoch = sp_channels_epoch, .named = named};
    for (int slot = 0, left = sp_channels_live; left > 0 && !stopped; slot++) {
        struct sp_channel *channel = channels[slot];
        left -= channel != NULL;
        struct sp_lane *lane =
            channel && reaches(channel, named) ? bind_lane(&self->bindings[slot], channel) : NULL;
        if (!lane)
            continue;
        route->slots[route->count] = (uint8_t)slot;
        route->lanes[route->count++] = tasks ? tasks->lane(channel, lane) : lane;
        if (lane->recording->counter_plugin)
            self->counter_plugin = route->counter_plugin = lane->recording->counter_plugin;
        route->uses_gpu |= lane->recording->gpu_modes != 0;
        sp_lane_reselect(route->lanes[route->count - 1]);
        if (channel->is_watched && entering) {
            channel->is_watched = false;
            sp_stack_call(SP_STACK_SMALL, tell_of_entry, channel);
        }
        route->is_watched |= channel->is_watched;
    }
}

const struct sp_route *sp_channels_route(const struct sp_channel *named, bool entering)
{
    bool may_switch = tasks && !holds_lock && !stopped && tasks->catch_up();
    struct sp_route *route = self ? &self->routes[caller_of(named)] : NULL;
    if (!route || route->epoch != atomic_load_explicit(&sp_channels_epoch, memory_order_relaxed) ||
        route->named != named || (route->is_watched && entering)) {
        if (holds_lock || stopped)
            return NULL;
        struct sp_shelter shelter = sp_shelter_enter();
        lock_channels();
        if (know_thread()) {
            route = &self->routes[caller_of(named)];
            plan_route(route, named, entering);
        }
        unlock_channels();
        sp_shelter_leave(shelter);
    }
    if (route)
        route->may_switch = may_switch;
    return route && route->count > 0 ? route : NULL;
}
