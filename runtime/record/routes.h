/* Routes: which lanes the calling thread's calls go to. A thread has a lane in each channel that it
 * has used. Every function here acts for the calling thread alone, and keeps errno. */
#ifndef SP_RECORD_ROUTES_H
#define SP_RECORD_ROUTES_H

#include "runtime/record/channels.h"

/* Each kind of caller has its own route and shortcut. */
enum {
    SP_CALLER_UNNAMED, /* regions that name no channel */
    SP_CALLER_NAMED,   /* regions that name one */
    SP_CALLER_WRAPPED, /* wrapped calls; add their enum sp_call_class */
    SP_CALLERS = SP_CALLER_WRAPPED + SP_CALL_CLASSES
};

struct sp_route {
    uint64_t epoch;                 /* sp_channels_epoch when it was planned */
    const struct sp_channel *named; /* or NULL */
    int caller, count;
    bool is_watched;                                /* one of the channels is watched */
    bool may_switch;                                /* tasks may switch without telling us */
    const struct sp_region_hooks *hooks;            /* of one of the lanes' recordings, or NULL */
    const struct sp_counter_plugin *counter_plugin; /* if one of the lanes reads counters */
    struct sp_lane *lanes[SP_MAX_CHANNELS];
    uint8_t slots[SP_MAX_CHANNELS]; /* of their channels */
};

/* The route of regions that name the channel `named`, or with NULL none; and the route of wrapped
 * calls of one class. It belongs to the thread, and is NULL if nothing can be recorded. With
 * `entering`, the watched channels are told that a call begins. */
const struct sp_route *sp_routes_find(const struct sp_channel *named, bool entering);
const struct sp_route *sp_routes_find_wrapped(enum sp_call_class class, bool entering);

/* Has the thread's next call plan its route anew. Takes no lock. */
void sp_routes_forget(void);

/* Frees the thread's lane in a channel that is about to be removed. */
void sp_routes_leave(const struct sp_channel *channel);

/* A route of one lane that needs only the cycle counter. It is valid while its epoch is current. */
struct sp_shortcut {
    uint64_t epoch;
    struct sp_lane *lane;
    const struct sp_channel *named;
    const struct sp_switch *on_off; /* in the lane's journal */
};

extern SP_PRIVATE SP_FAST_TLS struct sp_shortcut sp_shortcuts[SP_CALLERS];

/* Added to a shortcut's epoch while tasks may switch without telling us. Only the language binding
 * that follows those tasks may then take the shortcut. */
#define SP_SHORTCUT_FOR_BINDING (UINT64_C(1) << 63)

/* Whether recording is switched on. Another process can switch it off without changing the epoch,
 * so each call that begins by a valid shortcut must ask this too. */
static inline bool sp_shortcut_is_on(const struct sp_shortcut *shortcut)
{
    return atomic_load_explicit(&shortcut->on_off->off_since_ns, memory_order_relaxed) == 0;
}

/* After a call that took the route: makes it a shortcut, if `is_plain` and the route allows. */
void sp_shortcut_update(const struct sp_route *route, bool is_plain);

/* How tasks come between a thread and its lanes. `host` is the thread's own lane. */
struct sp_task_hooks {
    /* The lane of the thread's current task, which is made if need be; or else `host`. */
    struct sp_lane *(*lane)(const struct sp_channel *channel, struct sp_lane *host);
    /* That lane if it exists, or else `host`. Signal-safe, unless the channels are locked. */
    const struct sp_lane *(*current_lane)(int slot, const struct sp_lane *host);
    void (*leave_thread)(void);
    /* Notices a switch that the binding has not told of. Returns whether there can be more. */
    bool (*catch_up)(void);
};

/* Sets the hooks for all threads. Keeps the pointer, for good. */
void sp_routes_use_tasks(const struct sp_task_hooks *hooks);

/* Visits the channels that track threads and tasks, locked, each with the thread's lane in it. */
void sp_routes_visit_tracking(void (*visit)(const struct sp_channel *channel, struct sp_lane *lane,
                                            void *context),
                              void *context);

/* For a new process, which may never enter a region: makes the recordings that are sampled. */
void sp_routes_open_sampled(void);

/* The rest take no lock and use no heap. */

/* The lane that the thread last had in the channel of this slot, or NULL. */
struct sp_lane *sp_routes_thread_lane(int slot);

/* The lane that has the open regions of the thread or its task, or NULL. Safe in a signal handler,
 * which must not trust the lane's content. */
const struct sp_lane *sp_routes_current_lane(const struct sp_recording *recording);

/* The thread's lane in the channel's present recording, or NULL. */
struct sp_lane *sp_routes_own_lane(const struct sp_channel *channel);

/* Stores the thread's counters in that lane. Readers close its open regions with them. */
void sp_routes_keep_reading(const struct sp_channel *channel);

#endif
