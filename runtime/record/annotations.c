#include "runtime/record/annotations.h"

enum { ANNOTATIONS_BLOCK_SIZE = 512 };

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
