#include "runtime/record/awaits.h"

#include <math.h>

#include "runtime/record/channels.h"
#include "runtime/record/regions.h"

/* Adds `sign` times the reading to what each open call's counters were at its entry. */
static void shift_counts(struct sp_lane *lane, const struct sp_reading *reading, double sign,
                         uint64_t ticks)
{
    size_t count = lane->recording->counter_count;
    for (const struct sp_frame *frame = lane->frames + 1; frame <= lane->top; frame++) {
        struct sp_node_counts *counts = sp_frame_counts(frame);
        if (sp_frame_kind(frame) == SP_FRAME_ROOT || sp_frame_kind(frame) == SP_FRAME_INHERITED ||
            counts->counted_from < frame->start)
            continue;
        counts->counted_from += ticks;
        for (size_t i = 0; i < count; i++)
            counts->values[count + i] += sign * reading->values[i];
    }
}

/* Returns whether there is a frame to open. In a pause there is one that stays unmeasured. */
static bool descend_to_await(struct sp_lane *lane)
{
    if (lane->hidden_depth > 0 || sp_frame_kind(lane->top) == SP_FRAME_OVERFLOW)
        return false;
    bool descended = sp_lane_descend(lane, SP_REGION_AWAIT);
    lane->hidden_depth = 0;
    return descended;
}

/* What other tasks do meanwhile must not count for the calls that are suspended. */
void sp_await_begin(struct sp_lane *lane, uint64_t now)
{
    if (lane->recording->counter_plugin) {
        struct sp_reading reading;
        sp_reading_at_entry(&reading, lane->recording->counter_plugin, lane->is_main_thread);
        shift_counts(lane, &reading, -1, 0);
        lane->suspended_at = reading.ticks;
    }
    if (descend_to_await(lane))
        sp_frame_open(lane->top, now);
}

void sp_await_end(struct sp_lane *lane, uint64_t now)
{
    if (sp_frame_region(lane->top) == SP_REGION_AWAIT &&
        sp_frame_kind(lane->top) != SP_FRAME_INHERITED)
        sp_lane_close_uncounted(lane, now);
    else if (sp_frame_region(lane->top) == SP_REGION_AWAIT)
        lane->top--;
    if (lane->suspended_at) {
        struct sp_reading reading;
        sp_reading_at_entry(&reading, lane->recording->counter_plugin, lane->is_main_thread);
        shift_counts(lane, &reading, 1, reading.ticks - lane->suspended_at);
        lane->suspended_at = 0;
    }
}

/* An await path without calls marks the path whose own time holds the await. */
void sp_await_mark(struct sp_lane *lane)
{
    descend_to_await(lane);
    lane->top -= sp_frame_region(lane->top) == SP_REGION_AWAIT;
    lane->block->flags |= SP_LANE_HIDES_AWAITS;
}

void sp_await_hide(struct sp_lane *lane)
{
    sp_await_mark(lane);
    if (!lane->recording->counter_plugin)
        return;
    shift_counts(lane, &(struct sp_reading){0}, NAN, 0);
    sp_recording_report(lane->recording, SP_TROUBLE_SUSPENDED_COUNTS,
                        "regions that tasks hold across an await have no counts without "
                        "track_async, since other tasks run meanwhile");
}
