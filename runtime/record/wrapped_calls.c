#include "runtime/wrapped_calls.h"

#include <errno.h>

#include "runtime/own_work.h"
#include "runtime/record/clock.h"
#include "runtime/record/regions.h"
#include "runtime/record/routes.h"

static_assert((int)SP_MAX_CALL_LANES >= SP_MAX_CHANNELS, "a call may reach every channel");

int sp_wrapped_region(const char *name, const char *tags, const char *category)
{
    int region = sp_regions_add(name, tags, NULL, -1);
    sp_regions_set_category(region, category);
    return region;
}

static inline struct sp_lane *lane_of(const struct sp_shortcut *shortcut)
{
    return shortcut->epoch == atomic_load_explicit(&sp_channels_epoch, memory_order_relaxed)
               ? shortcut->lane
               : NULL;
}

/* Only MPI calls are counted, and only on request. */
static bool reads_counters(const struct sp_route *route, int index)
{
    const struct sp_recording *recording = route->lanes[index]->recording;
    return recording->counter_plugin && recording->counts_mpi_calls &&
           route->caller == SP_CALLER_WRAPPED + SP_CLASS_MPI;
}

/* Returns the plugin to read, or NULL. */
static const struct sp_counter_plugin *wanted_counters(const struct sp_route *route)
{
    for (int i = 0; i < route->count; i++)
        if (reads_counters(route, i))
            return route->counter_plugin;
    return NULL;
}

static void begin_in_lanes(const struct sp_route *route, int region)
{
    bool descended[SP_MAX_CHANNELS];
    for (int i = 0; i < route->count; i++)
        descended[i] = sp_lane_descend(route->lanes[i], region);
    const struct sp_counter_plugin *counters = wanted_counters(route);
    sp_shortcut_update(route, !counters);
    struct sp_reading reading;
    sp_reading_at_entry(&reading, counters, route->lanes[0]->is_main_thread);
    for (int i = 0; i < route->count; i++) {
        if (descended[i] && reads_counters(route, i))
            sp_lane_open(route->lanes[i], &reading);
        else if (descended[i])
            sp_frame_open(route->lanes[i]->top, reading.ticks);
    }
}

/* Both halves end in a function of their own, so that the shortcut saves no registers for it. */
static SP_NOINLINE bool begin_on_route(enum sp_call_class class, int region)
{
    int saved_errno = errno;
    const struct sp_route *route = sp_routes_find_wrapped(class, true);
    if (route)
        begin_in_lanes(route, region);
    errno = saved_errno;
    return true;
}

static SP_INLINE bool begin(struct sp_wrapped_call *call, int region, enum sp_call_class class)
{
    if (SP_UNLIKELY(sp_thread_flags.is_in_call[class]))
        return false;
    sp_thread_flags.is_in_call[class] = true;
    call->region = region;
    const struct sp_shortcut *shortcut = &sp_shortcuts[SP_CALLER_WRAPPED + class];
    struct sp_lane *lane = lane_of(shortcut);
    struct sp_frame *frame =
        SP_LIKELY(lane && sp_shortcut_is_on(shortcut)) ? sp_lane_try_descend(lane, region) : NULL;
    if (SP_UNLIKELY(!frame))
        return begin_on_route(class, region);
    sp_frame_open(frame, sp_clock_cycles());
    return true;
}

static inline void add_place(struct sp_wrapped_call *call, struct sp_lane *lane)
{
    call->start = lane->top->start;
    call->places[call->count].lane = lane;
    call->places[call->count++].node = lane->top->id;
}

/* The call is marked as unlisted first, so that a kill cannot make a reader look for its event. */
static inline void commit_unlisted(struct sp_lane *lane, uint64_t now)
{
    const struct sp_frame *frame = lane->top;
    frame->node->unlisted++;
    sp_lane_commit(lane, now > frame->start ? now - frame->start : 0);
}

/* A run that started during the call has no frame for it. Regions that a callback has left open
 * end with the call, and need the counters whether or not it does. */
static void end_in_lanes(const struct sp_route *route, struct sp_wrapped_call *call, bool is_listed)
{
    struct sp_reading reading;
    call->end = reading.ticks = sp_clock_ticks();
    const struct sp_counter_plugin *unread = route->counter_plugin;
    for (int i = 0; i < route->count; i++) {
        struct sp_lane *lane = route->lanes[i];
        const struct sp_frame *frame;
        enum sp_end_match match = sp_lane_match(lane, call->region, &frame);
        if (match == SP_END_IGNORED || match == SP_END_UNMATCHED)
            continue;
        if (unread && (reads_counters(route, i) || match == SP_END_CROSSED)) {
            sp_reading_count(&reading, unread, lane->is_main_thread);
            unread = NULL;
        }
        lane->block->unmatched_ends += match == SP_END_CROSSED;
        while (lane->top > frame)
            sp_lane_close(lane, &reading);
        if (sp_frame_kind(frame) == SP_FRAME_INHERITED) {
            sp_lane_close(lane, &reading);
            continue;
        }
        add_place(call, lane);
        if (reads_counters(route, i))
            sp_lane_count(lane, &reading);
        if (is_listed)
            sp_lane_close_uncounted(lane, reading.ticks);
        else
            commit_unlisted(lane, reading.ticks);
    }
    sp_shortcut_update(route, !wanted_counters(route));
    /* Two CPUs' cycle counters can differ by a few ticks. */
    if (call->count > 0 && call->end < call->start)
        call->end = call->start;
}

static SP_NOINLINE void end_on_route(struct sp_wrapped_call *call, bool is_listed,
                                     enum sp_call_class class)
{
    int saved_errno = errno;
    const struct sp_route *route = sp_routes_find_wrapped(class, false);
    call->count = 0;
    if (route)
        end_in_lanes(route, call, is_listed);
    errno = saved_errno;
    sp_thread_flags.is_in_call[class] = false;
}

static SP_INLINE bool try_end(struct sp_wrapped_call *call, bool is_listed, struct sp_lane *lane)
{
    if (SP_UNLIKELY(!lane || lane->top->key != (uint32_t)call->region))
        return false;
    call->end = sp_clock_cycles();
    call->count = 0;
    add_place(call, lane);
    if (SP_LIKELY(is_listed))
        return sp_lane_try_close(lane, call->region, call->end);
    commit_unlisted(lane, call->end);
    return true;
}

static SP_INLINE void end(struct sp_wrapped_call *call, bool is_listed, enum sp_call_class class)
{
    if (SP_LIKELY(try_end(call, is_listed, lane_of(&sp_shortcuts[SP_CALLER_WRAPPED + class]))))
        sp_thread_flags.is_in_call[class] = false;
    else
        end_on_route(call, is_listed, class);
}

#define DEFINE(name, class)                                                                        \
    bool sp_##name##_call_begin(struct sp_wrapped_call *call, int region)                          \
    {                                                                                              \
        return begin(call, region, class);                                                         \
    }                                                                                              \
    void sp_##name##_call_end(struct sp_wrapped_call *call, bool is_listed)                        \
    {                                                                                              \
        end(call, is_listed, class);                                                               \
    }

DEFINE(mpi, SP_CLASS_MPI)
DEFINE(file, SP_CLASS_FILE)
DEFINE(openmp, SP_CLASS_OPENMP)
DEFINE(nccl, SP_CLASS_NCCL)
