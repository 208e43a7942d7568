#include "runtime/journal/site_reading.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/journal/activities.h"

static void read_code(struct sp_snapshot *snapshot, const struct sp_text_block *block,
                      struct sp_pool *kept)
{
    const char *texts[3];
    if ((size_t)block->number != snapshot->code_count ||
        sp_copy_texts(texts, 3, &block->block, block->text, kept) < 2)
        return;
    struct sp_code code = {block->value == 1, texts[0], texts[1], strtoll(texts[2], NULL, 10)};
    SP_POOL_APPEND(kept, snapshot->codes, snapshot->code_count, code);
}

static void read_frames(struct sp_snapshot *snapshot, const struct sp_stack_frames_block *block)
{
    if (block->first != snapshot->stack_frame_count)
        return;
    for (int i = 0; i < SP_FRAMES_PER_BLOCK && block->frames[i].code; i++)
        SP_POOL_APPEND(&snapshot->scratch, snapshot->stack_frames, snapshot->stack_frame_count,
                       block->frames[i]);
}

static void read_sites(struct sp_snapshot *snapshot, const struct sp_sites_block *block)
{
    if (block->first != snapshot->site_count)
        return;
    for (int i = 0; i < SP_SITES_PER_BLOCK && block->sites[i].key.tid; i++) {
        const struct sp_site_key *key = &block->sites[i].key;
        SP_POOL_APPEND(&snapshot->scratch, snapshot->sites, snapshot->site_count, block->sites[i]);
        if ((size_t)key->lane < snapshot->lane_count)
            snapshot->lanes[key->lane].has_sites = true;
    }
}

void sp_sites_read_block(struct sp_snapshot *snapshot, const struct sp_block *block,
                         struct sp_pool *kept)
{
    if (block->type == SP_BLOCK_CODE)
        read_code(snapshot, (const struct sp_text_block *)block, kept);
    else if (block->type == SP_BLOCK_STACK_FRAMES &&
             block->size >= sizeof(struct sp_stack_frames_block))
        read_frames(snapshot, (const struct sp_stack_frames_block *)block);
    else if (block->type == SP_BLOCK_SITES && block->size >= sizeof(struct sp_sites_block))
        read_sites(snapshot, (const struct sp_sites_block *)block);
}

struct adding {
    struct sp_snapshot *snapshot;
    struct sp_rank *rank;
    struct sp_pool *kept;
    bool is_rank_process;
    struct sp_intern tids;
    int32_t *thread_lanes; /* by number in `tids` */
};

/* Up to the first that makes no sense. */
static void add_frames(const struct adding *adding)
{
    const struct sp_snapshot *snapshot = adding->snapshot;
    for (size_t i = 0; i < snapshot->stack_frame_count; i++) {
        const struct sp_stack_frame_entry *entry = &snapshot->stack_frames[i];
        if (entry->code > snapshot->code_count || entry->parent < -1 || entry->parent >= (int64_t)i)
            return;
        struct sp_stack_frame frame = {
            entry->parent < 0 ? -1 : (int32_t)adding->snapshot->first_frame + entry->parent,
            &snapshot->codes[entry->code - 1], entry->place};
        SP_POOL_APPEND(adding->kept, adding->rank->stack_frames, adding->rank->stack_frame_count,
                       frame);
    }
}

/* Returns the thread's lane, which is `lane` unless it has one already. */
static int32_t know_thread(struct adding *adding, int32_t tid, size_t lane)
{
    uint32_t known = adding->tids.count;
    int32_t number = sp_intern_add(&adding->tids, &tid, sizeof tid);
    adding->kept->exhausted |= number < 0;
    if (number == (int32_t)known)
        adding->thread_lanes[number] = (int32_t)lane;
    return number < 0 ? 0 : adding->thread_lanes[number];
}

static int32_t lane_of_thread(struct adding *adding, const struct sp_site_entry *entry)
{
    struct sp_rank *rank = adding->rank;
    int32_t tid = entry->key.tid;
    int32_t index = know_thread(adding, tid, rank->lane_count);
    if ((size_t)index < rank->lane_count)
        return index;
    struct sp_rank_lane lane = {.kind = sp_lane_kind_of(0, adding->is_rank_process),
                                .pid = (int32_t)adding->snapshot->header.process.pid,
                                .tid = tid,
                                .root = -1};
    if (tid == lane.pid && adding->is_rank_process) {
        lane.kind = SP_LANE_MAIN;
        lane.is_on_main_thread = true;
    }
    snprintf(lane.name, sizeof lane.name, "%.*s", (int)sizeof entry->thread_name,
             tid == SP_OTHER_THREADS ? "(other threads)" : entry->thread_name);
    SP_POOL_APPEND(adding->kept, rank->lanes, rank->lane_count, lane);
    return index;
}

static struct sp_site place_site(struct adding *adding, const struct sp_site_entry *entry)
{
    const struct sp_snapshot *snapshot = adding->snapshot;
    const struct sp_site_key *key = &entry->key;
    struct sp_site site = {-1,
                           -1,
                           -1,
                           -1,
                           sp_sane_amount(entry->samples),
                           sp_sane_amount(entry->python_ns),
                           sp_sane_amount(entry->native_ns),
                           sp_sane_amount(entry->system_ns)};
    const struct sp_snapshot_lane *lane =
        (size_t)key->lane < snapshot->lane_count ? &snapshot->lanes[key->lane] : NULL;
    if (lane && lane->block && (uint32_t)key->node < lane->node_count) {
        site.path_lane = (int32_t)lane->rank_lane;
        site.path = key->node;
    }
    site.lane = site.path >= 0 && lane->block->tid == key->tid ? site.path_lane
                                                               : lane_of_thread(adding, entry);
    if ((size_t)key->stack < adding->rank->stack_frame_count - adding->snapshot->first_frame)
        site.stack = (int32_t)adding->snapshot->first_frame + key->stack;
    return site;
}

static void note_limits(struct sp_snapshot *snapshot, struct sp_pool *kept)
{
    const char *note = "there were too many distinct stacks, so later ones lack their thread or "
                       "some of their frames";
    bool is_full = snapshot->stack_frame_count == SP_MAX_STACK_FRAMES;
    for (size_t i = 0; i < snapshot->site_count; i++)
        is_full |= snapshot->sites[i].key.tid == SP_OTHER_THREADS;
    if (is_full)
        SP_POOL_APPEND(kept, snapshot->notes, snapshot->note_count, note);
}

void sp_sites_add(struct sp_snapshot *snapshot, size_t first_lane, bool is_rank_process,
                  struct sp_rank *rank, struct sp_pool *kept)
{
    struct adding adding = {snapshot, rank, kept, is_rank_process, {0}, 0};
    snapshot->first_site = rank->site_count;
    snapshot->first_frame = rank->stack_frame_count;
    if (snapshot->site_count == 0)
        return;
    adding.thread_lanes = sp_pool_allocate(
        &snapshot->scratch, rank->lane_count - first_lane + snapshot->site_count, sizeof(int32_t));
    if (!adding.thread_lanes)
        return;
    add_frames(&adding);
    for (size_t i = first_lane; i < rank->lane_count; i++)
        if (!sp_lane_is_of_tasks(&rank->lanes[i]))
            know_thread(&adding, rank->lanes[i].tid, i);
    for (size_t i = 0; i < snapshot->site_count && !kept->exhausted; i++) {
        struct sp_site site = place_site(&adding, &snapshot->sites[i]);
        SP_POOL_APPEND(kept, rank->sites, rank->site_count, site);
    }
    note_limits(snapshot, kept);
    sp_intern_clear(&adding.tids);
}
