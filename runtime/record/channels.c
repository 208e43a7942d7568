#include "runtime/record/channels.h"

#include <math.h>
#include <pthread.h>
#include <unistd.h>

#include "runtime/base/stack.h"
#include "runtime/control.h"
#include "runtime/own_work.h"
#include "runtime/record/regions.h"
#include "runtime/record/saving.h"
#include "runtime/scope_profiler.h"

_Atomic uint64_t sp_channels_epoch = 1;
atomic_int sp_channels_live;
atomic_bool sp_channels_stopped;
SP_FAST_TLS bool sp_channels_locked_here;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sp_own_work work_under_lock;
static struct sp_channel *channels[SP_MAX_CHANNELS];
static int slots_used; /* one past the highest that has had a channel */
static uint64_t last_serial;

void sp_channels_lock(void)
{
    struct sp_own_work work = sp_own_work_begin();
    pthread_mutex_lock(&lock);
    sp_channels_locked_here = true;
    work_under_lock = work;
}

bool sp_channels_lock_if_usable(void)
{
    if (sp_channels_locked_here || sp_channels_stopped)
        return false;
    sp_channels_lock();
    return true;
}

void sp_channels_unlock(void)
{
    struct sp_own_work work = work_under_lock;
    sp_channels_locked_here = false;
    pthread_mutex_unlock(&lock);
    sp_own_work_end(&work);
}

struct sp_channel *sp_channels_next(const struct sp_channel *previous)
{
    for (int slot = previous ? previous->slot + 1 : 0; slot < slots_used; slot++)
        if (channels[slot])
            return channels[slot];
    return NULL;
}

/* Other threads may have been anywhere, so what they could be changing is left, not freed. */
static void start_child(void)
{
    SP_OWN_WORK_SCOPE;
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    sp_channels_epoch++;
    for (struct sp_channel *channel = NULL; (channel = sp_channels_next(channel));) {
        if (channel->recording)
            sp_recording_disown(channel->recording);
        channel->recording = NULL;
        channel->root_lane = NULL;
        channel->root_tid = channel->root_tid ? getpid() : 0;
        channel->forked(channel);
    }
}

static void watch_forks(void)
{
    if (pthread_atfork(NULL, NULL, start_child) != 0)
        sp_channels_stop();
}

int sp_channel_add(struct sp_channel *channel)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    sp_channels_lock();
    int slot = 0;
    while (slot < SP_MAX_CHANNELS && channels[slot])
        slot++;
    if (slot < SP_MAX_CHANNELS) {
        channel->slot = slot;
        channel->serial = ++last_serial;
        atomic_thread_fence(memory_order_release); /* another thread may fork */
        channels[slot] = channel;
        slots_used += slot == slots_used;
        sp_channels_live++;
        sp_channels_epoch++;
    }
    sp_channels_unlock();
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

struct sp_recording *sp_channel_recording_locked(struct sp_channel *channel)
{
    if (channel->recording || channel->is_off || sp_channels_stopped)
        return channel->recording;
    sp_stack_call(SP_STACK_SMALL, open_recording, channel);
    channel->is_off = !channel->recording;
    return channel->recording;
}

struct sp_recording *sp_channel_recording(struct sp_channel *channel)
{
    sp_channels_lock();
    struct sp_recording *recording = sp_channel_recording_locked(channel);
    sp_channels_unlock();
    return recording;
}

struct sp_recording *sp_channel_detach(struct sp_channel *channel, bool resume,
                                       void (*change)(struct sp_channel *channel))
{
    sp_channels_lock();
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
    sp_channels_unlock();
    return recording;
}

void sp_channel_remove(struct sp_channel *channel)
{
    sp_recording_release(sp_channel_detach(channel, false, NULL));
    sp_channels_lock();
    channels[channel->slot] = NULL;
    sp_channels_live--;
    sp_channels_epoch++;
    sp_channels_unlock();
}

void sp_channels_record_calls(const struct sp_recording *recording, enum sp_call_class class)
{
    for (struct sp_channel *channel = NULL; (channel = sp_channels_next(channel));)
        if (channel->recording == recording)
            channel->records_calls[class] = true;
    sp_channels_epoch++;
}

void sp_set_opt_in_tags(const char *tags)
{
    sp_regions_set_opt_in_tags(tags);
    sp_channels_epoch++;
}

void sp_set_paused(const struct sp_channel *named, bool is_paused)
{
    if (!sp_channels_lock_if_usable())
        return;
    for (struct sp_channel *channel = NULL; (channel = sp_channels_next(channel));) {
        if (named ? channel != named : channel->reach == SP_REACH_NAMED)
            continue;
        channel->is_paused = is_paused;
        if (channel->recording)
            sp_recording_pause(channel->recording, is_paused);
    }
    sp_channels_epoch++;
    sp_channels_unlock();
}

struct sp_recording *sp_channel_retain_recording(const struct sp_channel *channel)
{
    if (!sp_channels_lock_if_usable())
        return NULL;
    struct sp_recording *recording = channel->recording;
    if (recording)
        sp_recording_retain(recording);
    sp_channels_unlock();
    return recording;
}

bool sp_channels_current_recording(struct sp_recording **recording)
{
    const struct sp_channel *newest = NULL;
    if (recording)
        *recording = NULL;
    if (!sp_channels_lock_if_usable())
        return false;
    for (const struct sp_channel *channel = NULL; (channel = sp_channels_next(channel));)
        if (channel->reach != SP_REACH_NAMED && !channel->is_off &&
            (!newest || channel->serial > newest->serial))
            newest = channel;
    if (recording && newest && (*recording = newest->recording))
        sp_recording_retain(*recording);
    sp_channels_unlock();
    return newest != NULL;
}

static void turn_on(bool *setting)
{
    sp_channels_lock();
    *setting = true;
    sp_channels_epoch++;
    sp_channels_unlock();
}

void sp_channel_watch(struct sp_channel *channel)
{
    turn_on(&channel->is_watched);
}

void sp_channel_track(struct sp_channel *channel)
{
    turn_on(&channel->is_tracking);
}

void sp_channels_stop(void)
{
    sp_channels_stopped = true;
    sp_channels_epoch++;
}

int sp_channels_sample(int hz, int (*start)(struct sp_channel *channel))
{
    int status = SP_ERR_INACTIVE;
    if (!sp_channels_lock_if_usable())
        return status;
    for (struct sp_channel *channel = NULL; (channel = sp_channels_next(channel));) {
        if (channel->reach == SP_REACH_NAMED || !sp_channel_recording_locked(channel))
            continue;
        channel->is_sampled = true;
        channel->sample_hz = hz;
        status = start(channel) < 0 ? SP_ERR_UNSUPPORTED : SP_OK;
    }
    sp_channels_unlock();
    return status;
}
