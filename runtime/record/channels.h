/* Channels: the runs that are recording, as the recorder sees them. routes.h leads a thread's calls
 * to them. channels.c also defines sp_set_paused() and sp_set_opt_in_tags(). Thread-safe, unless
 * said otherwise. */
#ifndef SP_RECORD_CHANNELS_H
#define SP_RECORD_CHANNELS_H

#include "runtime/record/lane.h"
#include "runtime/wrapped_calls.h"

enum { SP_MAX_CHANNELS = 32 };

enum sp_reach {
    SP_REACH_ALL,     /* every call; the launcher's run */
    SP_REACH_DEFAULT, /* calls that name no channel */
    SP_REACH_NAMED,   /* calls that name it */
};

struct sp_channel {
    /* The owner sets these, and zeroes the rest. */
    enum sp_reach reach;
    pid_t root_tid;                             /* the thread that has the root region, or 0 */
    atomic_bool records_calls[SP_CALL_CLASSES]; /* a later change needs a new epoch */
    int sample_hz;   /* that sp_channels_sample() has asked for, whatever the options say; or 0 */
    bool is_sampled; /* a module samples its stacks */
    bool holds_hardware;  /* its recordings take counters that one process alone can have */
    bool is_switched_off; /* where the next recording starts, unless its rank has been switched */
    /* Makes the recording, on first use, with the channels locked. NULL turns the channel off. */
    struct sp_recording *(*open)(struct sp_channel *channel);
    /* Called after `open`, once the recording is ready to be sampled. */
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

/* For a module's `open`, which has the channels locked: the run that has this recording records the
 * wrapped calls of this class from now on. */
void sp_channels_record_calls(const struct sp_recording *recording, enum sp_call_class class);

/* Returns a new reference to what the channel is recording, or NULL. Makes nothing. */
struct sp_recording *sp_channel_retain_recording(const struct sp_channel *channel);

/* Finds the newest channel of SP_REACH_DEFAULT that is on, or else the launcher's, and returns
 * whether there is one. Unless `recording` is NULL, it gets a new reference to that channel's
 * recording, or NULL if nothing is recorded yet. */
bool sp_channels_current_recording(struct sp_recording **recording);

/* Has `entered` called at the next entry of a region. */
void sp_channel_watch(struct sp_channel *channel);

/* Has the channel keep records of threads and tasks, as the launcher's always does. */
void sp_channel_track(struct sp_channel *channel);

static inline bool sp_channel_is_tracking(const struct sp_channel *channel)
{
    return channel->is_tracking || channel->reach == SP_REACH_ALL;
}

/* Samples the channels that calls without a name reach, from now on: `start` gets each of them,
 * with the channels locked. Returns an enum sp_status. */
int sp_channels_sample(int hz, int (*start)(struct sp_channel *channel));

/* Stops all recording in this process, for good. Takes no lock and uses no heap. */
void sp_channels_stop(void);

/* The rest is for routes.c. What a thread does with the channels locked is the profiler's own work.
 */

extern SP_PRIVATE atomic_bool sp_channels_stopped;

/* Whether the calling thread has the lock. Making a recording runs other libraries, which may call
 * back into the recorder. */
extern SP_PRIVATE SP_FAST_TLS bool sp_channels_locked_here;

void sp_channels_lock(void);
void sp_channels_unlock(void);

/* Locks and returns true, unless recording has stopped or the calling thread has the lock. */
bool sp_channels_lock_if_usable(void);

/* With the lock: the channel after `previous`, or with NULL the first. NULL follows the last. */
struct sp_channel *sp_channels_next(const struct sp_channel *previous);

/* sp_channel_recording(), for a caller that has the lock. */
struct sp_recording *sp_channel_recording_locked(struct sp_channel *channel);

#endif
