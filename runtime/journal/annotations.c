#include "runtime/journal/annotations.h"

#include "runtime/journal/events.h"

void sp_annotations_add(const struct sp_snapshot *snapshot, const struct sp_snapshot_lane *source,
                        struct sp_rank_lane *lane, struct sp_pool *kept)
{
    for (size_t i = 0; lane->timeline && i < source->annotation_block_count; i++) {
        const struct sp_annotations_block *block = source->annotation_blocks[i];
        size_t count = (block->block.size - sizeof *block) / sizeof *block->annotations;
        for (const struct sp_annotation_entry *entry = block->annotations; count > 0;
             count--, entry++) {
            if (entry->ticks == 0 || entry->node < -1 || entry->node >= (int64_t)lane->path_count)
                continue;
            bool has_text = (size_t)entry->text < snapshot->text_count;
            struct sp_annotation annotation = {
                sp_scale_instant(&lane->timeline->scale, entry->ticks), entry->node,
                has_text ? snapshot->texts[entry->text] : NULL};
            sp_pool_append(kept, &lane->annotations, &lane->annotation_count, &annotation,
                           sizeof annotation);
        }
    }
}
