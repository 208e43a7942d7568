/* The metadata of calls: sp_lane_annotate(), and the two functions of runtime/control.h. */
#include "runtime/control.h"
#include "runtime/own_work.h"
#include "runtime/record/clock.h"
#include "runtime/record/routes.h"

/* Annotations stay in the mapping, so they need a limit. */
enum { MAX_ANNOTATION_MEBIBYTES = 64, ANNOTATIONS_BLOCK_SIZE = 512 };

static bool reserve_annotation(struct sp_lane *lane)
{
    if (lane->spare_annotations > 0)
        return true;
    struct sp_annotations_block *block =
        sp_recording_allocate(lane->recording, ANNOTATIONS_BLOCK_SIZE);
    if (!block)
        return false;
    lane->recording->annotation_bytes += ANNOTATIONS_BLOCK_SIZE;
    block->lane = lane->block->id;
    sp_block_publish(&block->block, SP_BLOCK_ANNOTATIONS);
    lane->next_annotation = block->annotations;
    lane->spare_annotations = (ANNOTATIONS_BLOCK_SIZE - sizeof *block) / sizeof *block->annotations;
    return true;
}

void sp_lane_annotate(struct sp_lane *lane, uint64_t ticks, int32_t node, int32_t text)
{
    if (!reserve_annotation(lane))
        return;
    struct sp_annotation_entry *entry = lane->next_annotation++;
    lane->spare_annotations--;
    entry->node = node;
    entry->text = text;
    atomic_signal_fence(memory_order_release);
    entry->ticks = ticks;
}

/* Returns the text's number, or -1 for none. */
static int32_t keep_text(struct sp_recording *recording, const char *json)
{
    if (!json || !recording->keeps_timeline)
        return -1;
    uint64_t most = sp_recording_allowance(recording, (uint64_t)MAX_ANNOTATION_MEBIBYTES << 20);
    if (recording->annotation_bytes < most)
        return sp_recording_add_text(recording, json, &recording->annotation_bytes);
    bool is_large = most >= 1 << 20;
    sp_recording_report(recording, SP_TROUBLE_ANNOTATIONS,
                        "the metadata of calls passed %d %s, so later calls have none",
                        (int)(most >> (is_large ? 20 : 10)), is_large ? "MiB" : "KiB");
    return -1;
}

void sp_annotate(const struct sp_channel *named, const char *json, uint64_t key)
{
    const struct sp_route *route = sp_routes_find(named, false);
    for (int i = 0; route && i < route->count; i++) {
        struct sp_lane *lane = route->lanes[i];
        if (lane->annotation_key == key || (json && sp_recording_is_paused(lane->recording)))
            continue;
        SP_OWN_WORK_SCOPE;
        int32_t text = keep_text(lane->recording, json);
        if (text >= 0 || lane->annotation > 0)
            sp_lane_annotate(lane, sp_clock_ticks(), -1, text);
        lane->annotation_key = key;
        lane->annotation = text + 1;
    }
}

void sp_annotate_call(const struct sp_channel *named, int region, const char *json)
{
    const struct sp_route *route = sp_routes_find(named, false);
    for (int i = 0; route && i < route->count; i++) {
        struct sp_lane *lane = route->lanes[i];
        if (lane->top->key != (uint32_t)region)
            continue;
        SP_OWN_WORK_SCOPE;
        int32_t text = keep_text(lane->recording, json);
        if (text >= 0)
            sp_lane_annotate(lane, lane->top->start, (int32_t)lane->top->id, text);
    }
}
