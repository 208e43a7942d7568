#include "runtime/record/routes.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/base/stack.h"
#include "runtime/own_work.h"
#include "runtime/record/clock.h"
#include "runtime/record/traffic.h"

/* A thread in one channel. */
struct seat {
    struct sp_lane *lane;
    uint64_t serial;   /* of the channel that the lane belongs to */
    bool is_inherited; /* the lane is the parent process's */
};

struct thread {
    struct seat seats[SP_MAX_CHANNELS];
    struct sp_route routes[SP_CALLERS];             /* the last of each */
    const struct sp_counter_plugin *counter_plugin; /* if it has read counters */
};

SP_FAST_TLS struct sp_shortcut sp_shortcuts[SP_CALLERS];

static SP_FAST_TLS struct thread *self;
static pthread_key_t exit_key; /* 0, which is someone else's key, until make_exit_key() */
static const struct sp_task_hooks *_Atomic tasks;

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
    sp_shortcuts[route->caller] = (struct sp_shortcut){
        is_plain ? epoch : 0, route->lanes[0], route->named, &recording->store.header->on_off};
    /* The other shortcuts may lead to the same lanes. */
    for (int i = 0; i < route->count; i++)
        if (route->lanes[i]->hidden_depth > 0)
            drop_shortcuts();
}

void sp_routes_forget(void)
{
    drop_shortcuts();
    for (int caller = 0; self && caller < SP_CALLERS; caller++)
        self->routes[caller].epoch = 0;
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
    SP_OWN_WORK_SCOPE;
    struct thread *thread = state;
    if (tasks)
        tasks->leave_thread();
    drop_shortcuts();
    self = NULL;
    for (struct seat *seat = thread->seats; seat < thread->seats + SP_MAX_CHANNELS; seat++) {
        if (seat->lane && !seat->is_inherited && !sp_channels_stopped &&
            !seat->lane->recording->sealed)
            retire(seat->lane);
        sp_lane_destroy(seat->lane);
    }
    if (thread->counter_plugin && !sp_channels_stopped)
        thread->counter_plugin->thread_exit();
    free(thread);
}

static void make_exit_key(void)
{
    if (pthread_key_create(&exit_key, leave_thread) != 0)
        sp_channels_stop();
}

static bool know_thread(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (self)
        return true;
    pthread_once(&once, make_exit_key);
    if (!sp_channels_stopped && (self = calloc(1, sizeof *self)))
        pthread_setspecific(exit_key, self);
    return self != NULL;
}

static void start_child(void)
{
    if (!self)
        return;
    for (int slot = 0; slot < SP_MAX_CHANNELS; slot++)
        self->seats[slot].is_inherited = true;
    self->counter_plugin = NULL;
}

/* Before any run starts, so that a child has done this before another handler gives it a lane. */
__attribute__((constructor(101))) static void watch_forks(void)
{
    if (pthread_atfork(NULL, NULL, start_child) != 0)
        sp_channels_stop();
}

/* With the channels locked: the thread's lane in the channel, made if need be; or NULL. */
static struct sp_lane *lane_in(struct sp_channel *channel)
{
    struct sp_recording *recording = know_thread() ? sp_channel_recording_locked(channel) : NULL;
    if (!recording)
        return NULL;
    if (recording->counter_plugin)
        self->counter_plugin = recording->counter_plugin;
    struct seat *seat = &self->seats[channel->slot];
    struct sp_lane *old = seat->lane;
    if (old && old->recording == recording)
        return old;
    struct sp_lane *lane;
    if (channel->root_lane && channel->root_tid == gettid()) {
        lane = channel->root_lane;
        channel->root_lane = NULL;
    } else if (!(lane = sp_lane_create(recording, gettid()))) {
        return NULL;
    }
    if (old && seat->serial == channel->serial) {
        struct sp_reading reading;
        sp_reading_at_entry(&reading, recording->counter_plugin, lane->is_main_thread);
        sp_lane_carry_over(lane, old, seat->is_inherited, &reading);
    }
    sp_lane_destroy(old);
    *seat = (struct seat){lane, channel->serial, false};
    return lane;
}

void sp_routes_leave(const struct sp_channel *channel)
{
    if (!self)
        return;
    sp_channels_lock();
    sp_lane_destroy(self->seats[channel->slot].lane);
    self->seats[channel->slot].lane = NULL;
    sp_routes_forget();
    sp_channels_unlock();
}

void sp_routes_use_tasks(const struct sp_task_hooks *hooks)
{
    atomic_store_explicit(&tasks, hooks, memory_order_release);
}

struct sp_lane *sp_routes_thread_lane(int slot)
{
    return self ? self->seats[slot].lane : NULL;
}

const struct sp_lane *sp_routes_current_lane(const struct sp_recording *recording)
{
    for (int slot = 0; self && !sp_channels_locked_here && slot < SP_MAX_CHANNELS; slot++) {
        const struct sp_lane *lane = self->seats[slot].lane;
        if (lane && lane->recording == recording)
            return tasks ? tasks->current_lane(slot, lane) : lane;
    }
    return NULL;
}

struct sp_lane *sp_routes_own_lane(const struct sp_channel *channel)
{
    struct sp_lane *lane = sp_routes_thread_lane(channel->slot);
    if (lane && lane->recording == channel->recording)
        return lane;
    return channel->root_tid == gettid() ? channel->root_lane : NULL;
}

void sp_routes_keep_reading(const struct sp_channel *channel)
{
    struct sp_lane *lane = sp_routes_own_lane(channel);
    if (!lane || !lane->recording->counter_plugin)
        return;
    struct sp_reading reading;
    sp_reading_at_entry(&reading, lane->recording->counter_plugin, lane->is_main_thread);
    sp_lane_keep_reading(lane, &reading);
}

void sp_routes_visit_tracking(void (*visit)(const struct sp_channel *channel, struct sp_lane *lane,
                                            void *context),
                              void *context)
{
    if (!sp_channels_lock_if_usable())
        return;
    for (struct sp_channel *channel = NULL; (channel = sp_channels_next(channel));) {
        struct sp_lane *lane = sp_channel_is_tracking(channel) ? lane_in(channel) : NULL;
        if (lane)
            visit(channel, lane, context);
    }
    sp_channels_unlock();
}

void sp_routes_open_sampled(void)
{
    if (!sp_channels_lock_if_usable())
        return;
    for (struct sp_channel *channel = NULL; (channel = sp_channels_next(channel));)
        if (channel->is_sampled && !channel->holds_hardware)
            lane_in(channel);
    sp_channels_unlock();
}

static bool reaches(const struct sp_route *route, const struct sp_channel *channel)
{
    if (route->caller >= SP_CALLER_WRAPPED)
        return channel->records_calls[route->caller - SP_CALLER_WRAPPED];
    return channel->reach == SP_REACH_ALL || channel == route->named ||
           (!route->named && channel->reach == SP_REACH_DEFAULT);
}

static void tell_of_entry(void *context)
{
    struct sp_channel *channel = context;
    channel->entered(channel, channel->recording);
}

static struct sp_route *plan_route(int caller, const struct sp_channel *named, bool entering)
{
    struct sp_route *route = &self->routes[caller];
    *route = (struct sp_route){.epoch = sp_channels_epoch, .named = named, .caller = caller};
    for (struct sp_channel *channel = NULL; (channel = sp_channels_next(channel));) {
        struct sp_lane *lane =
            reaches(route, channel) && !sp_channels_stopped ? lane_in(channel) : NULL;
        if (!lane)
            continue;
        route->slots[route->count] = (uint8_t)channel->slot;
        route->lanes[route->count++] = tasks ? tasks->lane(channel, lane) : lane;
        if (lane->recording->counter_plugin)
            route->counter_plugin = lane->recording->counter_plugin;
        if (lane->recording->region_hooks)
            route->hooks = lane->recording->region_hooks;
        sp_lane_reselect(route->lanes[route->count - 1]);
        if (channel->is_watched && entering) {
            channel->is_watched = false;
            sp_stack_call(SP_STACK_SMALL, tell_of_entry, channel);
        }
        route->is_watched |= channel->is_watched;
    }
    return route;
}

static const struct sp_route *find_route(int caller, const struct sp_channel *named, bool entering)
{
    bool may_switch =
        tasks && !sp_channels_locked_here && !sp_channels_stopped && tasks->catch_up();
    struct sp_route *route = self ? &self->routes[caller] : NULL;
    if (!route || route->epoch != atomic_load_explicit(&sp_channels_epoch, memory_order_relaxed) ||
        route->named != named || (route->is_watched && entering)) {
        if (!sp_channels_lock_if_usable())
            return NULL;
        if (know_thread())
            route = plan_route(caller, named, entering);
        sp_channels_unlock();
    }
    if (route)
        route->may_switch = may_switch;
    return route && route->count > 0 ? route : NULL;
}

const struct sp_route *sp_routes_find(const struct sp_channel *named, bool entering)
{
    return find_route(named ? SP_CALLER_NAMED : SP_CALLER_UNNAMED, named, entering);
}

const struct sp_route *sp_routes_find_wrapped(enum sp_call_class class, bool entering)
{
    return find_route(SP_CALLER_WRAPPED + (int)class, NULL, entering);
}
