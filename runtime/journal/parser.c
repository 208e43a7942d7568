#include "runtime/journal/parser.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "runtime/base/files.h"
#include "runtime/journal/site_reading.h"

enum sp_header_check sp_snapshot_read_header(int fd, struct sp_journal_header *header)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return SP_HEADER_DAMAGED;
    if (status.st_size == 0)
        return SP_HEADER_BLANK;
    if (sp_read_at(fd, header, sizeof *header, 0) < 0)
        return SP_HEADER_DAMAGED;
    return sp_snapshot_check_header(header);
}

enum sp_header_check sp_snapshot_check_header(const struct sp_journal_header *header)
{
    if (header->magic[0] == '\0')
        return SP_HEADER_BLANK;
    if (memcmp(header->magic, SP_JOURNAL_MAGIC, sizeof header->magic) != 0)
        return SP_HEADER_DAMAGED;
    if (header->version > SP_JOURNAL_VERSION && header->version < 1000)
        return SP_HEADER_NEWER;
    bool valid = header->version >= 1 && header->version <= SP_JOURNAL_VERSION &&
                 header->state <= SP_JOURNAL_ABANDONED &&
                 header->counter_count <= SP_MAX_COUNTERS &&
                 header->node_size >= sp_node_size(header->counter_count) &&
                 header->node_size < sizeof(struct sp_window_block) && header->node_size % 8 == 0;
    return valid ? SP_HEADER_VALID : SP_HEADER_DAMAGED;
}

/* Returns the first block after `block`, or with NULL the first of all. */
static struct sp_block *next_block(struct sp_snapshot *snapshot, const struct sp_block *block)
{
    size_t offset = block ? (size_t)((const char *)block - snapshot->bytes) + block->size
                          : sizeof snapshot->header;
    if (offset + SP_BLOCK_ALIGNMENT > snapshot->size)
        return NULL;
    struct sp_block *next = (struct sp_block *)(snapshot->bytes + offset);
    if (next->size % SP_BLOCK_ALIGNMENT == 0 && next->size <= snapshot->size - offset)
        return next->size ? next : NULL;
    snapshot->is_damaged = true;
    return NULL;
}

struct counter_lists {
    struct sp_counter *counters;
    struct sp_metric *metrics;
    struct sp_constant *constants;
    size_t counter_count, metric_count, constant_count;
};

static void add_communicator(struct sp_snapshot *snapshot, struct sp_communicator_info part,
                             struct sp_pool *kept)
{
    size_t count = snapshot->communicator_count;
    if (count == 0 || snapshot->communicators[count - 1].id != part.id) {
        SP_POOL_APPEND(&snapshot->scratch, snapshot->communicators, snapshot->communicator_count,
                       part);
        return;
    }
    const char **ranks = &snapshot->communicators[count - 1].ranks;
    char *joined = sp_pool_allocate(kept, strlen(*ranks) + strlen(part.ranks) + 1, 1);
    if (joined) {
        stpcpy(stpcpy(joined, *ranks), part.ranks);
        *ranks = joined;
    }
}

static void read_text_block(struct sp_snapshot *snapshot, const struct sp_text_block *block,
                            struct counter_lists *lists, struct sp_pool *kept)
{
    const char *texts[4];
    sp_copy_texts(texts, 4, &block->block, block->text, kept);
    int32_t id = (int32_t)block->number;
    int line = block->value >= 0 && block->value <= INT_MAX ? (int)block->value : -1;
    struct sp_property property = {texts[0], texts[1]};
    struct sp_region_info region = {texts[0], texts[1], texts[2], line, "", texts[3]};
    struct sp_counter counter = {texts[0], texts[1], block->number == 1};
    struct sp_metric metric = {texts[0], texts[1], block->number == 1};
    struct sp_constant constant = {texts[0], block->value};
    switch ((uint32_t)block->block.type) {
    case SP_BLOCK_PROPERTY:
        SP_POOL_APPEND(kept, snapshot->properties, snapshot->property_count, property);
        break;
    case SP_BLOCK_NOTE:
        SP_POOL_APPEND(kept, snapshot->notes, snapshot->note_count, texts[0]);
        break;
    case SP_BLOCK_REGION:
        if (!region.category[0])
            region.category = sp_category_from_tags(region.name, region.tags);
        if (sp_intern_add(&snapshot->region_ids, &id, sizeof id) == (int32_t)snapshot->region_count)
            SP_POOL_APPEND(kept, snapshot->regions, snapshot->region_count, region);
        break;
    case SP_BLOCK_COMMUNICATOR:
        add_communicator(
            snapshot,
            (struct sp_communicator_info){(uint64_t)block->number, line, texts[0], texts[1]}, kept);
        break;
    case SP_BLOCK_TEXT:
        if ((size_t)block->number == snapshot->text_count)
            SP_POOL_APPEND(&snapshot->scratch, snapshot->texts, snapshot->text_count, texts[0]);
        break;
    case SP_BLOCK_SOURCE:
        if (sp_snapshot_region(snapshot, id))
            snapshot->regions[sp_snapshot_region(snapshot, id) - snapshot->regions].source =
                texts[0];
        break;
    case SP_BLOCK_COUNTER:
        SP_POOL_APPEND(kept, lists->counters, lists->counter_count, counter);
        break;
    case SP_BLOCK_METRIC:
        SP_POOL_APPEND(kept, lists->metrics, lists->metric_count, metric);
        break;
    default:
        SP_POOL_APPEND(kept, lists->constants, lists->constant_count, constant);
    }
}

static void make_counter_set(struct sp_snapshot *snapshot, const struct counter_lists *lists,
                             struct sp_pool *kept)
{
    if (lists->counter_count != snapshot->header.counter_count)
        snapshot->is_damaged = true;
    else if (lists->counter_count > 0)
        snapshot->counters = sp_pool_allocate(kept, 1, sizeof *snapshot->counters);
    if (!snapshot->counters)
        return;
    *snapshot->counters = (struct sp_counter_set){
        .group = sp_property_find(snapshot->properties, snapshot->property_count, "counter_group"),
        .backend =
            sp_property_find(snapshot->properties, snapshot->property_count, "counter_backend"),
        .counters = lists->counters,
        .metrics = lists->metrics,
        .constants = lists->constants,
        .counter_count = lists->counter_count,
        .metric_count = lists->metric_count,
        .constant_count = lists->constant_count};
}

/* Where one of a lane's two windows is, and how far it is filled. */
struct window_state {
    uint64_t offset;
    uint32_t sequence;
    size_t words;
};

static struct window_state state_of(const struct sp_lane_block *lane, bool of_messages)
{
    uint64_t position = of_messages ? lane->message_position : lane->position;
    size_t used = (uint32_t)position;
    return (struct window_state){of_messages ? lane->message_window : lane->window,
                                 (uint32_t)(position >> 32), of_messages ? (used + 7) / 8 : used};
}

/* A running thread may start its window over at any time, so the window is read by itself, and
 * kept only if the lane still has it afterwards. */
static uint64_t *copy_window(struct sp_snapshot *snapshot, int fd, const struct sp_lane_block *lane,
                             bool of_messages, size_t *room)
{
    const size_t head = offsetof(struct sp_window_block, words);
    struct window_state state = state_of(lane, of_messages);
    uint64_t offset = state.offset;
    if (offset == 0 || offset % SP_BLOCK_ALIGNMENT || offset >= snapshot->size)
        return NULL;
    struct sp_window_block *window = (struct sp_window_block *)(snapshot->bytes + offset);
    size_t size = window->block.size;
    if (size > sizeof *window || size > snapshot->size - offset ||
        size < head + state.words * sizeof *window->words)
        return NULL;
    *room = snapshot->is_changing ? state.words : (size - head) / sizeof *window->words;
    if (!snapshot->is_changing)
        return window->words;
    uint64_t *words = sp_pool_allocate(&snapshot->scratch, state.words, sizeof *words);
    struct sp_lane_block now;
    if (!words ||
        sp_read_at(fd, words, state.words * sizeof *words,
                   (char *)window->words - snapshot->bytes) < 0 ||
        sp_read_at(fd, &now, sizeof now, (const char *)lane - snapshot->bytes) < 0)
        return NULL;
    struct window_state later = state_of(&now, of_messages);
    return later.offset == offset && later.sequence == state.sequence ? words : NULL;
}

static void read_lanes(struct sp_snapshot *snapshot, int fd, bool with_windows)
{
    size_t least = sizeof(struct sp_lane_block) + snapshot->header.counter_count * sizeof(double);
    for (const struct sp_block *block = NULL; (block = next_block(snapshot, block));) {
        const struct sp_lane_block *source = (const struct sp_lane_block *)block;
        if (block->type != SP_BLOCK_LANE)
            continue;
        if (block->size < least || source->id < snapshot->lane_count ||
            source->id > snapshot->size / sizeof *source) {
            snapshot->is_damaged = true;
            continue;
        }
        struct sp_snapshot_lane lane = {0};
        while (snapshot->lane_count < source->id && !snapshot->scratch.exhausted)
            SP_POOL_APPEND(&snapshot->scratch, snapshot->lanes, snapshot->lane_count, lane);
        if (!(lane.block = sp_pool_allocate(&snapshot->scratch, 1, least)))
            return;
        memcpy(lane.block, source, least);
        lane.window =
            with_windows ? copy_window(snapshot, fd, source, false, &lane.window_words) : NULL;
        lane.message_window =
            with_windows ? copy_window(snapshot, fd, source, true, &(size_t){0}) : NULL;
        SP_POOL_APPEND(&snapshot->scratch, snapshot->lanes, snapshot->lane_count, lane);
    }
}

static void read_nodes(struct sp_snapshot *snapshot, const struct sp_nodes_block *block)
{
    size_t node_size = snapshot->header.node_size;
    struct sp_snapshot_lane *lane =
        block->lane < snapshot->lane_count ? &snapshot->lanes[block->lane] : NULL;
    if (!lane || !lane->block) {
        snapshot->is_damaged |= !snapshot->is_changing;
        return;
    }
    if (block->first != lane->node_count ||
        block->capacity > (block->block.size - sizeof *block) / node_size)
        return;
    for (size_t i = 0; i < block->capacity && lane->node_count < lane->block->node_count; i++) {
        const char *bytes = block->nodes + i * node_size;
        struct sp_node node;
        memcpy(&node, bytes, sizeof node);
        if (node.parent < -1 || node.parent >= (int64_t)lane->node_count ||
            !sp_snapshot_region(snapshot, node.region))
            return;
        size_t count = lane->node_count;
        SP_POOL_APPEND(&snapshot->scratch, lane->nodes, count, bytes);
        lane->node_count = (uint32_t)count;
    }
}

/* Windows and unused room are most of a journal, and a window's pages are the ones that its process
 * keeps writing. Both stay unread. */
static int read_without_windows(char *bytes, size_t size, int fd, off_t start)
{
    enum { PIECE = 8192 };
    size_t offset = sizeof(struct sp_journal_header); /* of the next block */
    for (size_t filled = 0; filled < size;) {
        size_t piece = size - filled < PIECE ? size - filled : PIECE;
        if (sp_read_at(fd, bytes + filled, piece, start + (off_t)filled) < 0)
            return -1;
        for (filled += piece; offset < filled;) {
            const struct sp_block *block = (const struct sp_block *)(bytes + offset);
            if (block->size == 0 || block->size % SP_BLOCK_ALIGNMENT)
                return 0;
            offset += block->size;
            if ((block->type == SP_BLOCK_WINDOW || block->type == SP_BLOCK_LOG_WINDOW) &&
                offset > filled)
                filled = offset;
        }
    }
    return 0;
}

static void read_tallies(struct sp_snapshot *snapshot, const struct sp_tallies_block *block)
{
    size_t count = (block->block.size - sizeof *block) / sizeof *block->tallies;
    struct sp_snapshot_lane *lane =
        block->lane < snapshot->lane_count ? &snapshot->lanes[block->lane] : NULL;
    for (const struct sp_tally *tally = block->tallies; lane && count > 0; count--, tally++)
        if (tally->messages > 0)
            SP_POOL_APPEND(&snapshot->scratch, lane->tallies, lane->tally_count, tally);
}

static void read_annotations(struct sp_snapshot *snapshot, const struct sp_annotations_block *block)
{
    size_t count = (block->block.size - sizeof *block) / sizeof *block->annotations;
    struct sp_snapshot_lane *lane =
        block->lane < snapshot->lane_count ? &snapshot->lanes[block->lane] : NULL;
    for (const struct sp_annotation_entry *entry = block->annotations; lane && count > 0;
         count--, entry++)
        if (entry->ticks > 0)
            SP_POOL_APPEND(&snapshot->scratch, lane->annotations, lane->annotation_count, entry);
}

static void read_line(struct sp_snapshot *snapshot, const struct sp_line_block *block,
                      struct sp_pool *kept)
{
    const char *texts[4];
    bool is_whole = sp_copy_texts(texts, 4, &block->block, block->text, kept) == 4;
    struct sp_timed_line line = {{.region = texts[0],
                                  .file = texts[1],
                                  .function = texts[2],
                                  .text = texts[3],
                                  .first_line = block->first_line,
                                  .line = block->line},
                                 (int64_t)block->hits,
                                 (int64_t)block->time_ns};
    if (is_whole)
        SP_POOL_APPEND(&snapshot->scratch, snapshot->lines, snapshot->line_count, line);
    snapshot->is_damaged |= !is_whole;
}

static void read_block(struct sp_snapshot *snapshot, const struct sp_block *block,
                       struct counter_lists *lists, struct sp_pool *kept)
{
    struct sp_pool *scratch = &snapshot->scratch;
    switch ((uint32_t)block->type) {
    case SP_BLOCK_PROPERTY:
    case SP_BLOCK_NOTE:
    case SP_BLOCK_REGION:
    case SP_BLOCK_COUNTER:
    case SP_BLOCK_METRIC:
    case SP_BLOCK_CONSTANT:
    case SP_BLOCK_COMMUNICATOR:
    case SP_BLOCK_TEXT:
        read_text_block(snapshot, (const struct sp_text_block *)block, lists, kept);
        break;
    case SP_BLOCK_LINE:
        read_line(snapshot, (const struct sp_line_block *)block, kept);
        break;
    case SP_BLOCK_CODE:
    case SP_BLOCK_STACK_FRAMES:
    case SP_BLOCK_SITES:
        sp_sites_read_block(snapshot, block, kept);
        break;
    case SP_BLOCK_ANNOTATIONS:
        read_annotations(snapshot, (const struct sp_annotations_block *)block);
        break;
    case SP_BLOCK_TALLIES:
        read_tallies(snapshot, (const struct sp_tallies_block *)block);
        break;
    case SP_BLOCK_ACTIVITY:
        if (block->size >= sizeof **snapshot->activities)
            SP_POOL_APPEND(scratch, snapshot->activities, snapshot->activity_count, block);
        break;
    case SP_BLOCK_TABLE:
    case SP_BLOCK_ROWS:
    case SP_BLOCK_LOG_WINDOW:
        SP_POOL_APPEND(scratch, snapshot->table_blocks, snapshot->table_block_count, block);
        break;
    case SP_BLOCK_NONE:
    case SP_BLOCK_LANE: /* read before, with their windows */
    case SP_BLOCK_WINDOW:
    case SP_BLOCK_NODES: /* read afterwards, since they may come before their regions */
    case SP_BLOCK_SOURCE:
        break;
    default:
        SP_POOL_APPEND(scratch, snapshot->other_blocks, snapshot->other_block_count, block);
    }
}

static void read_blocks(struct sp_snapshot *snapshot, struct sp_pool *kept)
{
    struct counter_lists lists = {0};
    for (const struct sp_block *block = NULL; (block = next_block(snapshot, block));)
        read_block(snapshot, block, &lists, kept);
    for (const struct sp_block *block = NULL; (block = next_block(snapshot, block));) {
        if (block->type == SP_BLOCK_SOURCE)
            read_text_block(snapshot, (const struct sp_text_block *)block, &lists, kept);
        else if (block->type == SP_BLOCK_NODES)
            read_nodes(snapshot, (const struct sp_nodes_block *)block);
    }
    make_counter_set(snapshot, &lists, kept);
}

static int read_bytes(struct sp_snapshot *snapshot, int fd, bool with_windows)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        status.st_size = 0;
    off_t start = (off_t)snapshot->offset;
    size_t size = status.st_size > start ? (size_t)(status.st_size - start) : 0;
    /* A running process may have added a slab since its header was read. */
    size = size > snapshot->header.size && !snapshot->is_changing ? snapshot->header.size : size;
    size = size / SP_BLOCK_ALIGNMENT * SP_BLOCK_ALIGNMENT;
    char *bytes = aligned_alloc(SP_BLOCK_ALIGNMENT, size + SP_BLOCK_ALIGNMENT);
    if (!bytes)
        return -1;
    free(snapshot->bytes);
    snapshot->bytes = bytes;
    int result = with_windows ? sp_read_at(fd, bytes, size, start)
                              : read_without_windows(bytes, size, fd, start);
    snapshot->size = result == 0 ? size : 0;
    snapshot->is_damaged |= snapshot->size < snapshot->header.size;
    return 0;
}

int sp_snapshot_read(struct sp_snapshot *snapshot, int fd, bool with_windows, struct sp_pool *kept)
{
    if (read_bytes(snapshot, fd, with_windows) < 0)
        return -1;
    read_lanes(snapshot, fd, with_windows);
    /* Read after the lanes, it has every node and name that they count, and every call that their
     * windows hold. */
    if (snapshot->is_changing && read_bytes(snapshot, fd, with_windows) < 0)
        return -1;
    read_blocks(snapshot, kept);
    for (size_t i = 0; i < snapshot->lane_count; i++) {
        const struct sp_snapshot_lane *lane = &snapshot->lanes[i];
        snapshot->is_damaged |= lane->block && lane->node_count < lane->block->node_count;
    }
    return snapshot->scratch.exhausted || kept->exhausted ? -1 : 0;
}
