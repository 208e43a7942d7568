#include "runtime/record/mpi_calls.h"

#include <errno.h>

#include "runtime/base/compiler.h"
#include "runtime/mpi_calls.h"
#include "runtime/record/channels.h"
#include "runtime/record/clock.h"
#include "runtime/record/regions.h"
#include "runtime/record/shelter.h"
#include "runtime/record/traffic.h"

static_assert((int)SP_MAX_CALL_LANES >= SP_MAX_CHANNELS, "a call may reach every channel");

static SP_FAST_TLS int depth;

void sp_own_mpi_begin(void)
{
    depth++;
}

void sp_own_mpi_end(void)
{
    depth--;
}

int sp_wrapped_region(const char *name, const char *tags, const char *category)
{
    struct sp_shelter shelter = sp_shelter_enter();
    int region = sp_regions_add(name, tags, NULL, -1);
    sp_regions_set_category(region, category);
    sp_shelter_leave(shelter);
    return region;
}

static inline struct sp_lane *shortcut_lane(void)
{
    const struct sp_shortcut *shortcut = &sp_shortcuts[SP_CALLER_MPI];
    return shortcut->epoch == atomic_load_explicit(&sp_channels_epoch, memory_order_relaxed)
               ? shortcut->lane
               : NULL;
}

static bool reads_counters(const struct sp_lane *lane)
{
    return lane->recording->counter_plugin && lane->recording->counts_mpi_calls;
}

/* Returns the plugin to read, or NULL. */
static const struct sp_counter_plugin *wanted_counters(const struct sp_route *route)
{
    for (int i = 0; i < route->count; i++)
        if (reads_counters(route->lanes[i]))
            return route->counter_plugin;
    return NULL;
}

static void begin_in_lanes(int region)
{
    const struct sp_route *route = sp_channels_route(&sp_mpi_caller, true);
    if (!route)
        return;
    bool descended[SP_MAX_CHANNELS];
    for (int i = 0; i < route->count; i++)
        descended[i] = sp_lane_descend(route->lanes[i], region);
    const struct sp_counter_plugin *counters = wanted_counters(route);
    sp_shortcut_update(route, !counters);
    struct sp_reading reading;
    sp_reading_at_entry(&reading, counters, route->lanes[0]->is_main_thread);
    for (int i = 0; i < route->count; i++) {
        if (descended[i] && reads_counters(route->lanes[i]))
            sp_lane_open(route->lanes[i], &reading);
        else if (descended[i])
            sp_frame_open(route->lanes[i]->top, reading.ticks);
    }
}

/* Both halves end in a function of their own, so that the shortcut saves no registers for it. */
static SP_NOINLINE bool begin_on_route(int region)
{
    int saved_errno = errno;
    begin_in_lanes(region);
    errno = saved_errno;
    return true;
}

bool sp_mpi_call_begin(struct sp_mpi_call *call, int region)
{
    if (SP_UNLIKELY(depth > 0))
        return false;
    depth = 1;
    call->region = region;
    struct sp_lane *lane = shortcut_lane();
    struct sp_frame *frame = SP_LIKELY(lane && sp_shortcut_is_on(&sp_shortcuts[SP_CALLER_MPI]))
                                 ? sp_lane_try_descend(lane, region)
                                 : NULL;
    if (SP_UNLIKELY(!frame))
        return begin_on_route(region);
    sp_frame_open(frame, sp_clock_cycles());
    return true;
}

static inline void add_place(struct sp_mpi_call *call, struct sp_lane *lane)
{
    call->start = lane->top->start;
    call->places[call->count].lane = lane;
    call->places[call->count++].node = lane->top->id;
}

/* It is marked first, so that a kill cannot make a reader look for its event. */
static inline void commit_unlisted(struct sp_lane *lane, uint64_t now)
{
    const struct sp_frame *frame = lane->top;
    frame->node->unlisted++;
    sp_lane_commit(lane, now > frame->start ? now - frame->start : 0);
}

static void close_call(struct sp_lane *lane, const struct sp_reading *reading, bool is_listed)
{
    if (reads_counters(lane))
        sp_lane_count(lane, reading);
    if (is_listed)
        sp_lane_close_uncounted(lane, reading->ticks);
    else
        commit_unlisted(lane, reading->ticks);
}

/* A run that started during the call has no frame for it. Regions that a callback has left open
 * end with the call, and need the counters whether or not it does. */
static void end_in_lanes(struct sp_mpi_call *call, bool is_listed)
{
    const struct sp_route *route = sp_channels_route(&sp_mpi_caller, false);
    if (!route)
        return;
    struct sp_reading reading;
    call->end = reading.ticks = sp_clock_ticks();
    const struct sp_counter_plugin *unread = route->counter_plugin;
    for (int i = 0; i < route->count; i++) {
        struct sp_lane *lane = route->lanes[i];
        const struct sp_frame *frame;
        enum sp_end_match match = sp_lane_match(lane, call->region, &frame);
        if (match == SP_END_IGNORED || match == SP_END_UNMATCHED)
            continue;
        if (unread && (reads_counters(lane) || match == SP_END_CROSSED)) {
            unread->read(lane->is_main_thread, reading.values);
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
        close_call(lane, &reading, is_listed);
    }
    sp_shortcut_update(route, !wanted_counters(route));
    /* Two CPUs' cycle counters can differ by a few ticks. */
    if (call->count > 0 && call->end < call->start)
        call->end = call->start;
}

static SP_NOINLINE void end_on_route(struct sp_mpi_call *call, bool is_listed)
{
    int saved_errno = errno;
    call->count = 0;
    end_in_lanes(call, is_listed);
    errno = saved_errno;
    depth = 0;
}

static inline bool try_end(struct sp_mpi_call *call, bool is_listed)
{
    struct sp_lane *lane = shortcut_lane();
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

void sp_mpi_call_end(struct sp_mpi_call *call, bool is_listed)
{
    if (SP_LIKELY(try_end(call, is_listed)))
        depth = 0;
    else
        end_on_route(call, is_listed);
}

void sp_mpi_note(enum sp_mpi_gap gap, const char *text)
{
    const struct sp_route *route = sp_channels_route(&sp_mpi_caller, false);
    unsigned bit = 1U << (SP_TROUBLE_MPI_GAPS + gap);
    for (int i = 0; route && i < route->count; i++) {
        struct sp_recording *recording = route->lanes[i]->recording;
        if ((recording->troubles & bit) || (atomic_fetch_or(&recording->troubles, bit) & bit))
            continue;
        struct sp_shelter shelter = sp_shelter_enter();
        sp_recording_note(recording, text);
        sp_shelter_leave(shelter);
    }
}

/* Only a lane's own thread may write to it. */
void sp_mpi_revoke_send(const struct sp_mpi_post *post, const struct sp_mpi_message *message)
{
    const struct sp_route *route = sp_channels_route(&sp_mpi_caller, false);
    for (int at = 0; route && at < SP_MAX_POST_LANES && post->places[at].lane_serial; at++) {
        int i = 0;
        while (i < route->count && route->lanes[i]->serial != post->places[at].lane_serial)
            i++;
        if (i < route->count)
            sp_traffic_revoke(route->lanes[i], post->places[at].node, post->log_positions[at],
                              message);
        else
            sp_mpi_note(SP_GAP_CANCELLED_SEND,
                        "a cancelled send still counts as a message, since another thread or an "
                        "earlier run had recorded it");
    }
}
