#include "runtime/record/overlaps.h"

#include <string.h>

#include "runtime/own_work.h"
#include "runtime/record/awaits.h"
#include "runtime/record/channels.h"
#include "runtime/record/regions.h"
#include "runtime/record/traced.h"

/* A side lane repeats the path to its call. With a thousand generators open at once, each inside
 * the one before, whole paths would take memory by the square of that number. */
enum { MOST_HELD_CALLERS = 16 };

/* Of one thread. Generators that are never finished must not cost ever more memory and time. */
enum { MOST_SIDE_LANES = 2048 };

void sp_overlaps_hold(struct sp_lane *lane, int region, uint64_t holder)
{
    enum sp_frame_kind kind = sp_frame_kind(lane->top);
    if (lane->hidden_depth == 0 && sp_frame_region(lane->top) == region &&
        (kind == SP_FRAME_CALL || kind == SP_FRAME_INHERITED))
        sp_lane_hold_top(lane, holder);
}

#define ANY_HOLDER UINT64_MAX

static bool is_call(const struct sp_frame *frame, int region, uint64_t holder)
{
    return sp_frame_can_end(frame) && sp_frame_region(frame) == region &&
           sp_frame_kind(frame) != SP_FRAME_RETURNED &&
           (holder == ANY_HOLDER || sp_frame_holder(frame) == holder);
}

static struct sp_frame *find_frame(const struct sp_lane *lane, int region, uint64_t holder)
{
    for (struct sp_frame *frame = lane->top; sp_frame_can_end(frame); frame--)
        if (is_call(frame, region, holder))
            return frame;
    return NULL;
}

static struct sp_lane *find_side_lane(const struct sp_lane *host, int region, uint64_t holder)
{
    struct sp_lane *side = host->next_side_lane;
    while (side && !is_call(side->top, region, holder))
        side = side->next_side_lane;
    return side;
}

/* Calls on one lane must not overlap. */
static struct sp_lane *take_side_lane(struct sp_lane *host, uint64_t start)
{
    int count = 0;
    for (struct sp_lane *side = host->next_side_lane; side; side = side->next_side_lane, count++)
        if (!sp_frame_can_end(side->top) && side->timeline.previous_end <= start)
            return side;
    return count < MOST_SIDE_LANES ? sp_lane_add_side_lane(host) : NULL;
}

/* Leaves a frame that only keeps the path for the calls above it. */
static void leave_behind(struct sp_lane *lane, struct sp_frame *frame)
{
    if (sp_frame_kind(frame) != SP_FRAME_INHERITED)
        frame->node->state &= ~UINT64_C(1);
    sp_frame_set_kind(frame, SP_FRAME_RETURNED);
    if (frame < lane->top && sp_frame_kind(frame + 1) == SP_FRAME_CALL)
        sp_frame_set_kind(frame + 1, SP_FRAME_HOLDING);
}

static void reopen(struct sp_lane *side, const struct sp_frame *frame)
{
    size_t count = side->recording->counter_count;
    if (count > 0) {
        struct sp_node_counts *counts = sp_frame_counts(side->top);
        counts->counted_from = sp_frame_counts(frame)->counted_from;
        memcpy(counts->values + count, sp_frame_counts(frame)->values + count,
               count * sizeof(double));
    }
    sp_frame_open(side->top, frame->start);
    if (frame->annotation > 0)
        sp_lane_annotate(side, frame->start, (int32_t)side->top->id, frame->annotation - 1);
    sp_await_mark(side);
}

/* The call goes under the frames up to `caller`. Returns its new lane, or NULL if it stays. */
static struct sp_lane *move(struct sp_lane *lane, struct sp_frame *frame, struct sp_lane *host,
                            const struct sp_frame *caller)
{
    /* Its end may never come to this thread, and it would stay open for the rest of the run. */
    if (sp_regions_get(sp_frame_region(frame))->has_strayed)
        return NULL;
    bool is_measured = sp_frame_kind(frame) != SP_FRAME_INHERITED;
    struct sp_lane *side = take_side_lane(host, is_measured ? frame->start : UINT64_MAX);
    if (!side)
        return NULL;
    sp_lane_place_under(side, lane, caller);
    if (!sp_lane_push_frame(side, sp_frame_region(frame)))
        return NULL;
    side->top->key |= sp_frame_holder(frame);
    if (is_measured)
        reopen(side, frame);
    else
        sp_frame_set_kind(side->top, SP_FRAME_INHERITED);
    leave_behind(lane, frame);
    return side;
}

static const struct sp_frame *last_caller(const struct sp_lane *lane, const struct sp_frame *ending)
{
    const struct sp_frame *caller = lane->frames;
    for (int held = 0; caller + 1 < ending && held < MOST_HELD_CALLERS; caller++)
        held += sp_frame_holder(caller + 1) != 0;
    return caller;
}

static struct sp_lane *separate(struct sp_lane *lane, struct sp_frame *ending, struct sp_lane *host)
{
    const struct sp_frame *caller = last_caller(lane, ending);
    bool is_crossed = false;
    for (struct sp_frame *frame = lane->top; frame > ending; frame--)
        if (!sp_traced_gives_way(frame))
            is_crossed |= !sp_frame_holder(frame) || !move(lane, frame, host, caller);
    struct sp_lane *side =
        is_crossed && sp_frame_holder(ending) ? move(lane, ending, host, caller) : NULL;
    while (sp_frame_kind(lane->top) == SP_FRAME_RETURNED) {
        struct sp_reading reading;
        sp_reading_at_entry(&reading, lane->recording->counter_plugin, lane->is_main_thread);
        sp_lane_close(lane, &reading);
    }
    return side ? side : lane;
}

struct sp_lane *sp_overlaps_separate(struct sp_lane *lane, struct sp_lane *host, int region,
                                     uint64_t holder)
{
    if ((!lane->has_holders && !host->next_side_lane) || lane->hidden_depth > 0 ||
        sp_regions_get(region)->is_traced)
        return lane;
    /* A call may also begin in a generator and end outside it, or the other way round. */
    const uint64_t holders[] = {holder, ANY_HOLDER};
    for (int i = 0; i < 2; i++) {
        struct sp_frame *ending = find_frame(lane, region, holders[i]);
        struct sp_lane *found = ending ? lane : find_side_lane(host, region, holders[i]);
        if (ending && ending < lane->top) {
            SP_OWN_WORK_SCOPE;
            found = separate(lane, ending, host);
        }
        if (found)
            return found;
    }
    return lane;
}
