#include "runtime/record/calls.h"

#include <errno.h>

#include "runtime/base/compiler.h"
#include "runtime/concurrency.h"
#include "runtime/own_work.h"
#include "runtime/record/clock.h"
#include "runtime/record/overlaps.h"
#include "runtime/record/regions.h"
#include "runtime/record/traced.h"
#include "runtime/scope_profiler.h"

static const struct sp_marker_plugin *_Atomic mirror;

void sp_calls_mirror(const struct sp_marker_plugin *markers)
{
    mirror = markers;
}

static void update_shortcut(const struct sp_route *route)
{
    sp_shortcut_update(route, !route->counter_plugin && !mirror && !route->hooks);
}

static SP_NOINLINE int begin_on_route(const struct sp_channel *named, int region, uint64_t holder)
{
    const struct sp_route *route = sp_routes_find(named, true);
    if (!route)
        return SP_ERR_INACTIVE;
    const struct sp_region *known = sp_regions_get(region);
    if (!known)
        return SP_ERR_INVALID_ARGUMENT;
    const struct sp_region_hooks *hooks = route->hooks;
    void *hooked_call = hooks ? hooks->begin(route, region) : NULL;
    if (hooks && !(route = sp_routes_find(named, true))) {
        if (hooked_call)
            hooks->attach(hooked_call, NULL, NULL);
        return SP_ERR_INACTIVE;
    }
    int saved_errno = errno;
    bool descended[SP_MAX_CHANNELS];
    bool any = false;
    for (int i = 0; i < route->count; i++)
        any |= descended[i] = sp_lane_descend(route->lanes[i], region);
    update_shortcut(route);
    if (any) {
        if (mirror && descended[0]) {
            SP_OWN_WORK_SCOPE;
            mirror->begin(region, known->name);
        }
        struct sp_reading reading;
        sp_reading_at_entry(&reading, route->counter_plugin, route->lanes[0]->is_main_thread);
        for (int i = 0; i < route->count; i++)
            if (descended[i])
                sp_lane_open(route->lanes[i], &reading);
    }
    for (int i = 0; holder && i < route->count; i++)
        sp_overlaps_hold(route->lanes[i], region, holder);
    if (hooked_call)
        hooks->attach(hooked_call, route, descended);
    errno = saved_errno;
    return SP_OK;
}

static void report_mistake(struct sp_lane *lane, enum sp_end_match match, int region)
{
    const struct sp_region *ended = sp_regions_get(region);
    lane->block->unmatched_ends++;
    if (match == SP_END_CROSSED)
        sp_recording_report(
            lane->recording, SP_TROUBLE_UNMATCHED_END,
            "region '%.200s' ended while '%.200s' was open inside it, so both ended", ended->name,
            sp_regions_get(sp_frame_region(lane->top))->name);
    else
        sp_recording_report(lane->recording, SP_TROUBLE_UNMATCHED_END,
                            "the end of region '%.200s' was ignored: it is not open on that thread",
                            ended ? ended->name : "(invalid id)");
}

static void close_down_to(struct sp_lane *lane, const struct sp_frame *last, bool mirrored,
                          const struct sp_reading *reading)
{
    while (lane->top >= last) {
        int region = sp_frame_region(lane->top);
        if (mirrored && sp_frame_kind(lane->top) != SP_FRAME_INHERITED &&
            !sp_frame_has_moved(lane->top)) {
            SP_OWN_WORK_SCOPE;
            mirror->end(region, sp_regions_get(region)->name);
        }
        sp_lane_close(lane, reading);
    }
}

/* A run that started inside a region sees only its end. That is no mistake if another run, which
 * saw the begin, can tell. Nor is it among tasks, where one may clean up what another began. */
static int end_in_lanes(const struct sp_route *route, int region, uint64_t holder,
                        struct sp_reading *reading)
{
    const struct sp_counter_plugin *unread = route->counter_plugin;
    int status = SP_OK;
    int unmatched = 0;
    for (int i = 0; i < route->count; i++) {
        struct sp_lane *lane = route->lanes[i];
        const struct sp_frame *frame;
        enum sp_end_match match = SP_END_UNMATCHED;
        if (sp_regions_get(region)) {
            lane =
                sp_overlaps_separate(lane, sp_routes_thread_lane(route->slots[i]), region, holder);
            match = sp_traced_match(lane, region, &frame);
        }
        unmatched += match == SP_END_UNMATCHED && !lane->recording->has_task_lanes;
        if (match == SP_END_IGNORED || match == SP_END_UNMATCHED)
            continue;
        if (unread)
            sp_reading_count(reading, unread, lane->is_main_thread);
        unread = NULL;
        if (match == SP_END_CROSSED) {
            report_mistake(lane, match, region);
            status = SP_ERR_UNMATCHED_END;
        }
        close_down_to(lane, frame, i == 0 && mirror, reading);
    }
    if (unmatched < route->count)
        return status;
    if (holder)
        sp_regions_mark_strayed(region);
    for (int i = 0; i < route->count; i++)
        report_mistake(route->lanes[i], SP_END_UNMATCHED, region);
    return SP_ERR_UNMATCHED_END;
}

static SP_NOINLINE int end_on_route(const struct sp_channel *named, int region, uint64_t holder)
{
    const struct sp_route *route = sp_routes_find(named, false);
    if (!route)
        return SP_ERR_INACTIVE;
    struct sp_reading reading;
    reading.ticks = sp_clock_ticks();
    if (route->hooks) {
        if (route->hooks->end(route, region))
            reading.ticks = sp_clock_ticks();
        if (!(route = sp_routes_find(named, false)))
            return SP_ERR_INACTIVE;
    }
    int saved_errno = errno;
    int status = end_in_lanes(route, region, holder, &reading);
    update_shortcut(route);
    errno = saved_errno;
    return status;
}

void sp_calls_end_traced(const struct sp_channel *named, uint64_t ticks)
{
    const struct sp_route *route = sp_routes_find(named, false);
    int saved_errno = errno;
    for (int i = 0; route && i < route->count; i++) {
        struct sp_lane *lane = route->lanes[i];
        const struct sp_frame *frame = sp_traced_since(lane, ticks);
        if (!frame)
            continue;
        struct sp_reading reading;
        sp_reading_at_entry(&reading, route->counter_plugin, lane->is_main_thread);
        close_down_to(lane, frame, i == 0 && mirror, &reading);
    }
    errno = saved_errno;
}

/* `ignored_bits` is SP_SHORTCUT_FOR_BINDING for the binding, and 0 for other callers. */
static inline bool is_valid(const struct sp_shortcut *shortcut, const struct sp_channel *named,
                            uint64_t ignored_bits)
{
    return (shortcut->epoch & ~ignored_bits) ==
               atomic_load_explicit(&sp_channels_epoch, memory_order_relaxed) &&
           (!named || shortcut->named == named);
}

static inline bool is_idle(void)
{
    return atomic_load_explicit(&sp_channels_live, memory_order_relaxed) == 0;
}

/* A region that tags leave out should cost less than one that is recorded. */
static inline bool is_left_out(const struct sp_shortcut *shortcut, const struct sp_channel *named,
                               int region, uint64_t ignored_bits)
{
    return is_valid(shortcut, named, ignored_bits) && region > SP_REGION_OVERFLOW &&
           shortcut->lane->unselected[region % SP_UNSELECTED] == region &&
           sp_frame_region(shortcut->lane->top) != region;
}

static SP_NOINLINE int begin_unless_left_out(const struct sp_shortcut *shortcut,
                                             const struct sp_channel *named, int region,
                                             uint64_t holder, uint64_t ignored_bits)
{
    return is_left_out(shortcut, named, region, ignored_bits)
               ? SP_OK
               : begin_on_route(named, region, holder);
}

static SP_NOINLINE int end_unless_left_out(const struct sp_shortcut *shortcut,
                                           const struct sp_channel *named, int region,
                                           uint64_t holder, uint64_t ignored_bits)
{
    return is_left_out(shortcut, named, region, ignored_bits) ? SP_OK
                                                              : end_on_route(named, region, holder);
}

static SP_INLINE int begin(const struct sp_shortcut *shortcut, const struct sp_channel *named,
                           int region, uint64_t holder, uint64_t ignored_bits)
{
    if (SP_LIKELY(is_valid(shortcut, named, ignored_bits)) &&
        SP_LIKELY(sp_shortcut_is_on(shortcut))) {
        struct sp_frame *frame = sp_lane_try_descend(shortcut->lane, region);
        if (SP_LIKELY(frame)) {
            if (holder)
                sp_lane_hold_top(shortcut->lane, holder);
            sp_frame_open(frame, sp_clock_cycles());
            return SP_OK;
        }
    }
    return is_idle() ? SP_ERR_INACTIVE
                     : begin_unless_left_out(shortcut, named, region, holder, ignored_bits);
}

static SP_INLINE int end(const struct sp_shortcut *shortcut, const struct sp_channel *named,
                         int region, uint64_t holder, uint64_t ignored_bits)
{
    if (SP_LIKELY(is_valid(shortcut, named, ignored_bits)) &&
        SP_LIKELY(
            sp_lane_try_close_key(shortcut->lane, holder | (uint32_t)region, sp_clock_cycles())))
        return SP_OK;
    return is_idle() ? SP_ERR_INACTIVE
                     : end_unless_left_out(shortcut, named, region, holder, ignored_bits);
}

int sp_begin(int region)
{
    return begin(&sp_shortcuts[SP_CALLER_UNNAMED], NULL, region, 0, 0);
}

int sp_end(int region)
{
    return end(&sp_shortcuts[SP_CALLER_UNNAMED], NULL, region, 0, 0);
}

int sp_calls_begin(const struct sp_channel *named, int region)
{
    return begin(&sp_shortcuts[SP_CALLER_NAMED], named, region, 0, 0);
}

int sp_calls_end(const struct sp_channel *named, int region)
{
    return end(&sp_shortcuts[SP_CALLER_NAMED], named, region, 0, 0);
}

int sp_call_begin(const struct sp_channel *named, int region, const void *holder)
{
    return begin(&sp_shortcuts[named ? SP_CALLER_NAMED : SP_CALLER_UNNAMED], named, region,
                 sp_holder_key(holder), SP_SHORTCUT_FOR_BINDING);
}

int sp_call_end(const struct sp_channel *named, int region, const void *holder)
{
    return end(&sp_shortcuts[named ? SP_CALLER_NAMED : SP_CALLER_UNNAMED], named, region,
               sp_holder_key(holder), SP_SHORTCUT_FOR_BINDING);
}
