#include "runtime/record/traced.h"

#include "runtime/record/regions.h"

bool sp_traced_gives_way(const struct sp_frame *frame)
{
    return sp_frame_can_end(frame) &&
           (sp_frame_has_moved(frame) || sp_regions_get(sp_frame_region(frame))->is_traced);
}

static bool has_returned(const struct sp_frame *frame)
{
    return sp_frame_kind(frame) == SP_FRAME_RETURNED;
}

/* An overflow and an inherited call stay what they are. Their ends take the slow path anyway. */
static void change_kind(struct sp_frame *frame, enum sp_frame_kind kind)
{
    if (sp_frame_kind(frame) != SP_FRAME_OVERFLOW && sp_frame_kind(frame) != SP_FRAME_INHERITED)
        sp_frame_set_kind(frame, kind);
}

/* The innermost of the program's own regions above `frame`, or else `frame`. */
static struct sp_frame *innermost_region(const struct sp_lane *lane, const struct sp_frame *frame)
{
    struct sp_frame *found = lane->top;
    while (found > frame && sp_traced_gives_way(found))
        found--;
    return found;
}

/* A generator ends a region in a later step than it began it in. The rest of that step counts for
 * the earlier one, which is still open below the region. */
static void revive(const struct sp_lane *lane, struct sp_frame *region)
{
    struct sp_frame *earlier = region - 1;
    for (const struct sp_frame *later = lane->top;
         later > region && has_returned(earlier) &&
         sp_frame_region(earlier) == sp_frame_region(later);
         later--)
        change_kind(earlier--, SP_FRAME_HOLDING);
}

static const struct sp_frame *with_returned_callers(const struct sp_frame *frame)
{
    while (has_returned(frame - 1))
        frame--;
    return frame;
}

enum sp_end_match sp_traced_match(struct sp_lane *lane, int region, const struct sp_frame **frame)
{
    enum sp_end_match match = sp_lane_match(lane, region, frame);
    bool ends_traced_call = sp_regions_get(region)->is_traced;
    if (has_returned(lane->top)) { /* a paused call has ended above it */
        *frame = with_returned_callers(lane->top);
        return SP_END_MATCHED;
    }
    if (match == SP_END_IGNORED || match == SP_END_UNMATCHED)
        return ends_traced_call ? SP_END_IGNORED : match;
    struct sp_frame *inner = innermost_region(lane, *frame);
    if (inner == *frame) {
        if (!ends_traced_call)
            revive(lane, inner);
    } else if (ends_traced_call) {
        for (struct sp_frame *open = inner; open >= *frame; open--)
            change_kind(open, sp_traced_gives_way(open) ? SP_FRAME_RETURNED : SP_FRAME_HOLDING);
        *frame = inner + 1;
        return inner == lane->top ? SP_END_IGNORED : SP_END_MATCHED;
    }
    match = inner == *frame ? SP_END_MATCHED : SP_END_CROSSED;
    *frame = with_returned_callers(*frame);
    return match;
}

const struct sp_frame *sp_traced_since(const struct sp_lane *lane, uint64_t ticks)
{
    const struct sp_frame *frame = lane->top;
    while (sp_traced_gives_way(frame) && frame->start >= ticks)
        frame--;
    return frame == lane->top ? NULL : with_returned_callers(frame + 1);
}
