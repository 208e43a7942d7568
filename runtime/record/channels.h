/* Channels: the runs that are recording, as the recorder sees them. Each thread has a lane in each
 * channel that it has used. Thread-safe, unless said otherwise. */
#ifndef SP_RECORD_CHANNELS_H
#define SP_RECORD_CHANNELS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "runtime/base/compiler.h"
#include "runtime/plugins/counters.h"
#include "runtime/record/lane.h"
#include "runtime/record/recording.h"

enum { SP_MAX_CHANNELS = 32 };

enum sp_reach {
    SP_REACH_ALL,     /* every call; the launcher's run */
    SP_REACH_DEFAULT, /* calls that name no channel */
    SP_REACH_NAMED,   /* calls that name it */
};

struct sp_channel {
    /* The owner sets these, and zeroes the rest. */
    enum sp_reach reach;
    pid_t root_tid; /* the thread that has the root region, or 0 */
    atomic_bool records_mpi;
    int sample_hz; /* or 0 */
    bool samples_memory;
    bool holds_hardware;  /* its recordings take counters that one process alone can have */
    bool is_switched_off; /* where the next recording starts, unless its rank has been switched */
    /* Makes the recording, on first use, with the channels locked. NULL turns the channel off. */
    struct sp_recording *(*open)(struct sp_channel *channel);
    /* Follows, once the recording is ready to be sampled. */
    void (*opened)(struct sp_channel *channel);
    /* Called before the first region is entered, and again after sp_channel_watch(). */
    void (*entered)(struct sp_channel *channel, struct sp_recording *recording);
    /* Called in a forked child, which starts without a recording. */
    void (*forked)(struct sp_channel *channel);

    struct sp_recording *recording;
    struct sp_lane *root_lane; /* until its thread takes it */
    uint64_t serial;
    int slot;
    bool is_paused;
    bool is_off, is_watched, is_tracking;
};

/* Changes whenever threads must look at the channels again. Never 0. */
extern SP_PRIVATE _Atomic uint64_t sp_channels_epoch;

/* How many channels there are. */
extern SP_PRIVATE atomic_int sp_channels_live;

/* Fails if there are too many. The channel must stay where it is until it is removed. */
int sp_channel_add(struct sp_channel *channel);
void sp_channel_remove(struct sp_channel *channel);

/* Returns the channel's recording, making it if need be, or NULL. */
struct sp_recording *sp_channel_recording(struct sp_channel *channel);

/* Ends the channel's recording and hands it, with its reference, to the caller. With `resume`, the
 * next call starts another, into which open regions carry over. `change` runs with the channels
 * locked, in between. */
struct sp_recording *sp_channel_detach(struct sp_channel *channel, bool resume,
                                       void (*change)(struct sp_channel *channel));

/* Pauses `named`, or with NULL all that calls without a name reach. */
void sp_channels_pause(const struct sp_channel *named, bool is_paused);

/* Returns a new reference to what the channel is recording, or NULL. Makes nothing. */
struct sp_recording *sp_channel_hold_recording(const struct sp_channel *channel);

/* Whether calls that name no channel are recorded. */
bool sp_channels_are_recording(void);

/* The newest channel of SP_REACH_DEFAULT that is on, or else the launcher's. Returns false if there
 * is neither. Otherwise *recording is a new reference, or NULL if nothing is recorded yet. */
bool sp_channels_current_recording(struct sp_recording **recording);

/* Has `entered` called at the next entry of a region. */
void sp_channel_watch(struct sp_channel *channel);

/* Has the channel keep records of threads and tasks, as the launcher's always does. */
void sp_channel_track(struct sp_channel *channel);

static inline bool sp_channel_is_tracking(const struct sp_channel *channel)
{
    return channel->is_tracking || channel->reach == SP_REACH_ALL;
}

/* Visits the channels that track, locked, each with the calling thread's lane in it. */
void sp_channels_visit_tracking(void (*visit)(const struct sp_channel *channel,
                                              struct sp_lane *lane, void *context),
                                void *context);

/* How tasks come between a thread and its lanes. */
struct sp_task_hooks {
    /* The lane that the calling thread's calls go to: its current task's, or else `host`. */
    struct sp_lane *(*lane)(const struct sp_channel *channel, struct sp_lane *host);
    /* Likewise, but makes nothing, and is safe in a signal handler unless the channels are locked.
     */
    const struct sp_lane *(*current_lane)(int slot, const struct sp_lane *host);
    void (*leave_thread)(void);
    /* Notices a switch that the binding has not told of. Returns whether there can be more. */
    bool (*catch_up)(void);
};

/* Keeps the pointer, for good. */
void sp_channels_use_tasks(const struct sp_task_hooks *hooks);

/* The lane that the calling thread last had in this slot, or NULL. Takes no lock. */
struct sp_lane *sp_channels_thread_lane(int slot);

/* The lane that has the calling thread's or its task's open regions, or NULL. Safe in a signal
 * handler, which must not trust the lane's content. */
const struct sp_lane *sp_channels_current_lane(const struct sp_recording *recording);

/* Samples the channels that calls without a name reach, from now on: `start` gets their recordings,
 * with the channels locked. Returns an enum sp_status. */
int sp_channels_sample(int hz, int (*start)(struct sp_recording *recording, int hz));

static inline bool sp_channel_is_sampled(const struct sp_channel *channel)
{
    return channel->sample_hz || channel->samples_memory;
}

/* For a new process, which may never enter a region: makes the recordings that are sampled. */
void sp_channels_open_sampled(void);

/* The calling thread's next call plans its route anew. Takes no lock. */
void sp_channels_forget_routes(void);

/* The next three take no lock and use no heap. */

/* The calling thread's lane in the channel's recording, or NULL. */
struct sp_lane *sp_channel_own_lane(const struct sp_channel *channel);

/* Keeps the calling thread's counters, with which readers close its open regions. */
void sp_channel_keep_reading(const struct sp_channel *channel);

/* Stops all recording in this process, for good. */
void sp_channels_stop(void);

/* MPI calls name this, and reach the channels that record them. */
extern SP_PRIVATE const struct sp_channel sp_mpi_caller;

/* Each kind of caller has its own route and shortcut. */
enum sp_caller { SP_CALLER_UNNAMED, SP_CALLER_NAMED, SP_CALLER_MPI, SP_CALLERS };

/* The lanes that a call on this thread goes to. */
struct sp_route {
    uint64_t epoch;
    const struct sp_channel *named;
    int count;
    bool is_watched;                                /* one of the channels is */
    bool may_switch;                                /* tasks may, unannounced */
    bool uses_gpu;                                  /* one of the lanes does */
    const struct sp_counter_plugin *counter_plugin; /* if one of the lanes counts */
    struct sp_lane *lanes[SP_MAX_CHANNELS];
    uint8_t slots[SP_MAX_CHANNELS]; /* of their channels */
};

/* For calls that name `named`, or NULL for no channel. `entering` tells the watched channels.
 * Returns NULL if nothing can be recorded. The route belongs to the thread. */
const struct sp_route *sp_channels_route(const struct sp_channel *named, bool entering);

/* A route of one lane that needs only the cycle counter. It holds while its epoch is current. */
struct sp_shortcut {
    uint64_t epoch;
    struct sp_lane *lane;
    const struct sp_channel *named;
    const struct sp_switch *position;
};

/* Added to a shortcut's epoch while tasks may switch unannounced. Only the binding that follows
 * them may then take it. */
#define SP_SHORTCUT_FOR_BINDING (UINT64_C(1) << 63)

/* Whether a call may begin by a shortcut that holds. No epoch tells of the switch. */
static inline bool sp_shortcut_is_on(const struct sp_shortcut *shortcut)
{
    return atomic_load_explicit(&shortcut->position->off_since_ns, memory_order_relaxed) == 0;
}

extern SP_PRIVATE SP_FAST_TLS struct sp_shortcut sp_shortcuts[SP_CALLERS];

/* After a call that took the route. Unless `is_plain`, the next must take it too. */
void sp_shortcut_update(const struct sp_route *route, bool is_plain);

/* Reads the counters (if `plugin` is not NULL) and then the clock, so that the call is not charged
 * with the time of the reading. */
void sp_reading_at_entry(struct sp_reading *reading, const struct sp_counter_plugin *plugin,
                         bool is_main_thread);

#endif
