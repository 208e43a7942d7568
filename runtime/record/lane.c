#include "runtime/record/lane.h"

#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "runtime/own_work.h"
#include "runtime/record/clock.h"
#include "runtime/record/regions.h"
#include "runtime/record/windows.h"

static uint64_t frame_key(enum sp_frame_kind kind, int region)
{
    return (uint64_t)kind << 32 | (uint32_t)region;
}

void sp_reading_count(struct sp_reading *reading, const struct sp_counter_plugin *plugin,
                      bool is_main_thread)
{
    SP_OWN_WORK_SCOPE;
    plugin->read(is_main_thread, reading->values);
}

void sp_reading_at_entry(struct sp_reading *reading, const struct sp_counter_plugin *plugin,
                         bool is_main_thread)
{
    if (plugin)
        sp_reading_count(reading, plugin, is_main_thread);
    reading->ticks = sp_clock_ticks();
}

/* What a lane starts with. */
struct lane_size {
    uint32_t edges, frames, nodes, scratch_words, window_bytes;
};

static const struct lane_size thread_size = {32, 16, 7, 256, SP_MAX_BLOCK_SIZE};
static const struct lane_size small_size = {32, 16, 7, 256, SP_MAX_BLOCK_SIZE / 64};
static const struct lane_size task_size = {16, 4, 3, 8, 256};

/* The caller describes its block, and publishes that. */
static struct sp_lane *create(struct sp_recording *recording, const struct lane_size *size)
{
    static _Atomic uint32_t last_serial;
    /* On cache lines of its own, as is all that a thread writes for each call. */
    size_t bytes = sizeof(struct sp_lane) + size->scratch_words * sizeof(uint64_t);
    struct sp_lane *lane = aligned_alloc(64, (bytes + 63) / 64 * 64);
    if (!lane)
        return NULL;
    sp_recording_retain(recording);
    *lane = (struct sp_lane){.edges = calloc(size->edges, sizeof *lane->edges),
                             .edge_mask = size->edges - 1,
                             .recording = recording,
                             .block = sp_recording_add_lane(recording),
                             .frames = calloc(size->frames, sizeof *lane->frames),
                             .frame_capacity = size->frames,
                             .serial = ++last_serial};
    if (!lane->edges || !lane->block || !lane->frames) {
        sp_lane_destroy(lane);
        return NULL;
    }
    lane->top = lane->frames;
    *lane->top = sp_floor_frame();
    sp_timeline_open(
        &lane->timeline, recording, lane->block,
        (struct sp_timeline_room){size->window_bytes, lane->scratch, size->scratch_words});
    return lane;
}

static void publish(struct sp_lane *lane)
{
    const struct sp_counter_plugin *counters = lane->recording->counter_plugin;
    lane->block->tid = lane->tid;
    lane->block->flags |= lane->task_flags | (lane->is_main_thread ? SP_LANE_IS_MAIN_THREAD : 0);
    if (counters && counters->counts_threads_only())
        lane->block->flags |= SP_LANE_COUNTS_ITSELF;
    sp_block_publish(&lane->block->block, SP_BLOCK_LANE);
}

struct sp_lane *sp_lane_create(struct sp_recording *recording, pid_t tid)
{
    struct sp_lane *lane = create(
        recording, sp_recording_affords_whole_window(recording) ? &thread_size : &small_size);
    if (!lane)
        return NULL;
    lane->tid = tid;
    lane->is_main_thread = tid == getpid();
    prctl(PR_GET_NAME, lane->block->name);
    if (lane->is_main_thread && !recording->leading_lane)
        recording->leading_lane = lane;
    publish(lane);
    return lane;
}

struct sp_lane *sp_lane_create_for_tasks(const struct sp_lane *host, unsigned task_flags)
{
    struct sp_lane *lane = create(host->recording, &task_size);
    if (!lane)
        return NULL;
    lane->tid = host->tid;
    lane->is_main_thread = host->is_main_thread;
    lane->task_flags = task_flags;
    publish(lane);
    return lane;
}

struct sp_lane *sp_lane_add_side_lane(struct sp_lane *host)
{
    struct sp_lane *side = sp_lane_create_for_tasks(host, SP_LANE_OF_TASKS);
    if (side) {
        side->next_side_lane = host->next_side_lane;
        host->next_side_lane = side;
    }
    return side;
}

static void free_lane(struct sp_lane *lane)
{
    if (lane->hooks)
        lane->hooks->destroy(lane);
    if (lane->recording->leading_lane == lane)
        lane->recording->leading_lane = NULL;
    sp_recording_release(lane->recording);
    if (lane->traffic)
        lane->destroy_traffic(lane->traffic);
    free(lane->edges);
    free(lane->frames);
    free(lane);
}

void sp_lane_destroy(struct sp_lane *lane)
{
    if (!lane)
        return;
    for (size_t kind = 0; kind < sizeof lane->idle_lanes / sizeof *lane->idle_lanes; kind++) {
        for (struct sp_lane *idle = lane->idle_lanes[kind], *next; idle; idle = next) {
            next = idle->next_idle;
            free_lane(idle);
        }
    }
    for (struct sp_lane *next; lane; lane = next) {
        next = lane->next_side_lane;
        free_lane(lane);
    }
}

/* At most a quarter of a small table is full, so that most lookups take one probe. */
static bool reserve_edge(struct sp_lane *lane)
{
    size_t old_count = lane->edge_mask + 1;
    if (lane->node_count < old_count / (old_count < 4096 ? 4 : 2))
        return true;
    struct sp_edge *old = lane->edges;
    struct sp_edge *edges = calloc(2 * old_count, sizeof *edges);
    if (!edges)
        return false;
    lane->edges = edges;
    lane->edge_mask = 2 * old_count - 1;
    for (size_t i = 0; i < old_count; i++)
        if (old[i].key)
            *sp_lane_find_edge(lane, old[i].key) = old[i];
    free(old);
    return true;
}

static bool reserve_frame(struct sp_lane *lane)
{
    size_t depth = (size_t)(lane->top - lane->frames);
    if (depth + 1 < lane->frame_capacity)
        return true;
    struct sp_frame *frames = reallocarray(lane->frames, 2 * lane->frame_capacity, sizeof *frames);
    if (!frames)
        return false;
    lane->frames = frames;
    lane->top = frames + depth;
    lane->frame_capacity *= 2;
    return true;
}

static bool reserve_node(struct sp_lane *lane)
{
    if (lane->spare_nodes > 0)
        return true;
    size_t node_size = lane->recording->node_size;
    size_t most = (SP_MAX_BLOCK_SIZE - sizeof(struct sp_nodes_block)) / node_size;
    size_t wanted = lane->node_count + (lane->task_flags ? task_size : thread_size).nodes;
    size_t capacity = wanted < most ? wanted : most;
    struct sp_nodes_block *block =
        sp_recording_allocate(lane->recording, sizeof *block + capacity * node_size);
    if (!block)
        return false;
    block->lane = lane->block->id;
    block->first = lane->node_count;
    block->capacity = (uint32_t)capacity;
    sp_block_publish(&block->block, SP_BLOCK_NODES);
    lane->next_node = block->nodes;
    lane->spare_nodes = (uint32_t)capacity;
    return true;
}

/* Adds a child to the top frame's node, and steps down to it. */
static bool add_node(struct sp_lane *lane, int region, uint64_t key)
{
    if (!reserve_edge(lane) || !reserve_frame(lane) || !reserve_node(lane) ||
        sp_recording_add_region(lane->recording, region) < 0) {
        sp_recording_report(lane->recording, SP_TROUBLE_NO_MEMORY,
                            "memory ran out, so some calls were not recorded");
        return false;
    }
    struct sp_node *node = (struct sp_node *)lane->next_node;
    lane->next_node += lane->recording->node_size;
    lane->spare_nodes--;
    node->min = UINT64_MAX;
    node->parent = (int32_t)lane->top->id;
    node->region = region;
    struct sp_edge *edge = sp_lane_find_edge(lane, key);
    *edge = (struct sp_edge){key, node, lane->node_count++};
    atomic_store_explicit(&lane->block->node_count, lane->node_count, memory_order_release);
    sp_timeline_calibrate(&lane->timeline, sp_clock_ticks());
    sp_lane_push(lane, edge, region);
    return true;
}

static bool is_opted_in(const struct sp_recording *recording, const struct sp_region *region)
{
    const char *opt_in_tags = sp_regions_opt_in_tags();
    return recording->enables_all_tags || !sp_region_has_tag(region, opt_in_tags) ||
           sp_region_has_tag(region, recording->enabled_tags) ||
           sp_region_has_tag_of_both(region, opt_in_tags, recording->tags);
}

static bool is_selected(struct sp_lane *lane, int region)
{
    const struct sp_recording *recording = lane->recording;
    int32_t *unselected = &lane->unselected[(unsigned)region % SP_UNSELECTED];
    if (region <= SP_REGION_AWAIT || *unselected == region)
        return region <= SP_REGION_AWAIT;
    const struct sp_region *known = sp_regions_get(region);
    if (!known->tags)
        return !recording->tags[0];
    if ((!recording->tags[0] || sp_region_has_tag(known, recording->tags)) &&
        is_opted_in(recording, known))
        return true;
    *unselected = region;
    return false;
}

bool sp_lane_would_record(struct sp_lane *lane, int region)
{
    return !sp_recording_is_paused(lane->recording) && is_selected(lane, region);
}

void sp_lane_reselect(struct sp_lane *lane)
{
    const uint64_t never_made = UINT64_C(1) << 62; /* an empty slot would end other searches */
    if (lane->opt_in_tags == sp_regions_opt_in_tags())
        return;
    lane->opt_in_tags = sp_regions_opt_in_tags();
    for (struct sp_edge *edge = lane->edges; edge <= lane->edges + lane->edge_mask; edge++)
        if (!is_selected(lane, (int)(uint32_t)edge->key))
            edge->key |= never_made;
}

static bool passes_limit(struct sp_lane *lane, int region)
{
    const char *what = "are counted as " SP_OVERFLOW_REGION;
    if (region == SP_REGION_OVERFLOW)
        sp_recording_report(lane->recording, SP_TROUBLE_REGIONS, "regions past the first %d %s",
                            SP_MAX_REGIONS, what);
    else if (lane->top - lane->frames >= SP_MAX_DEPTH)
        sp_recording_report(lane->recording, SP_TROUBLE_DEPTH, "calls nested more than %d deep %s",
                            SP_MAX_DEPTH, what);
    else if (lane->node_count >= SP_MAX_PATHS)
        sp_recording_report(lane->recording, SP_TROUBLE_PATHS,
                            "call paths past a thread's first %d %s", SP_MAX_PATHS, what);
    else
        return false;
    return true;
}

/* Its key is one that the hot path never makes, so that every such call is counted and marked. */
static bool descend_to_overflow(struct sp_lane *lane, int region)
{
    uint64_t key = sp_edge_key(lane->top->id, 0) | UINT64_C(1) << 63;
    const struct sp_edge *edge = sp_lane_find_edge(lane, key);
    if (edge->key)
        sp_lane_push(lane, edge, region);
    else if (!add_node(lane, SP_REGION_OVERFLOW, key))
        return false;
    lane->top->key = frame_key(SP_FRAME_OVERFLOW, region);
    return true;
}

static bool descend(struct sp_lane *lane, int region)
{
    if (lane->hidden_depth == 0 && sp_lane_try_descend(lane, region))
        return true;
    if (!is_selected(lane, region))
        return false;
    SP_OWN_WORK_SCOPE;
    bool descended = false;
    if (lane->hidden_depth == 0 && sp_frame_kind(lane->top) != SP_FRAME_OVERFLOW)
        descended = passes_limit(lane, region)
                        ? descend_to_overflow(lane, region)
                        : add_node(lane, region, sp_edge_key(lane->top->id, region));
    if (!descended || sp_frame_kind(lane->top) == SP_FRAME_OVERFLOW)
        lane->block->overflow_calls++;
    if (!descended)
        lane->hidden_depth++;
    return descended;
}

bool sp_lane_push_frame(struct sp_lane *lane, int region)
{
    bool descended = descend(lane, region);
    lane->hidden_depth = 0;
    return descended;
}

/* A paused call gets a frame, so that its end finds it even after the pause. */
bool sp_lane_descend(struct sp_lane *lane, int region)
{
    if (!descend(lane, region))
        return false;
    if (!sp_recording_is_paused(lane->recording))
        return true;
    lane->top->key = frame_key(SP_FRAME_INHERITED, region);
    return false;
}

static void open_from(struct sp_lane *lane, uint64_t start, const struct sp_reading *reading)
{
    size_t count = lane->recording->counter_count;
    if (count > 0) {
        struct sp_node_counts *counts = sp_frame_counts(lane->top);
        counts->counted_from = reading->ticks;
        memcpy(counts->values + count, reading->values, count * sizeof(double));
    }
    sp_frame_open(lane->top, start);
}

void sp_lane_open(struct sp_lane *lane, const struct sp_reading *reading)
{
    open_from(lane, reading->ticks, reading);
}

void sp_lane_open_root(struct sp_lane *lane, const struct sp_reading *reading)
{
    if (!descend(lane, SP_REGION_ROOT))
        return;
    lane->top->key = frame_key(SP_FRAME_ROOT, SP_REGION_ROOT);
    lane->block->flags |= SP_LANE_HAS_ROOT;
    lane->recording->leading_lane = lane;
    open_from(lane, lane->recording->start_ticks, reading);
}

static void carry_calls(struct sp_lane *lane, const struct sp_lane *old, bool inherited,
                        const struct sp_reading *reading)
{
    for (const struct sp_frame *frame = old->frames + 1; frame <= old->top; frame++) {
        int region = sp_frame_region(frame);
        if (sp_frame_kind(frame) == SP_FRAME_ROOT || !descend(lane, region))
            continue;
        if (sp_frame_has_moved(frame))
            lane->top->key = frame->key;
        else if (inherited || sp_frame_kind(frame) == SP_FRAME_INHERITED)
            lane->top->key = frame_key(SP_FRAME_INHERITED, region);
        else
            open_from(lane, lane->recording->start_ticks, reading);
        if (old->hooks)
            old->hooks->carry_over(lane, old, frame);
        if (sp_frame_kind(frame) >= SP_FRAME_RETURNED && sp_frame_kind(lane->top) == SP_FRAME_CALL)
            lane->top->key = frame->key;
        lane->top->key |= sp_frame_holder(frame);
        lane->top->annotation = 0;
    }
    lane->hidden_depth += old->hidden_depth;
    lane->has_holders |= old->has_holders;
}

void sp_lane_carry_over(struct sp_lane *lane, const struct sp_lane *old, bool inherited,
                        const struct sp_reading *reading)
{
    carry_calls(lane, old, inherited, reading);
    for (const struct sp_lane *side = old->next_side_lane; side; side = side->next_side_lane) {
        struct sp_lane *copy = sp_frame_can_end(side->top) ? sp_lane_add_side_lane(lane) : NULL;
        if (copy) {
            sp_lane_place_under(copy, side, side->top - 1);
            carry_calls(copy, side, inherited, reading);
        }
    }
}

void sp_lane_place_under(struct sp_lane *lane, const struct sp_lane *other,
                         const struct sp_frame *last)
{
    lane->top = lane->frames;
    for (const struct sp_frame *frame = other->frames + 1; frame <= last; frame++)
        if (descend(lane, sp_frame_region(frame)))
            lane->top->key = frame_key(SP_FRAME_ROOT, sp_frame_region(frame));
    lane->hidden_depth = 0;
}

enum sp_end_match sp_lane_match(struct sp_lane *lane, int region, const struct sp_frame **frame)
{
    *frame = lane->top;
    if (lane->hidden_depth == 0 && sp_frame_can_end(*frame) && sp_frame_region(*frame) == region) {
        if (sp_frame_kind(*frame) != SP_FRAME_INHERITED)
            return SP_END_MATCHED;
        lane->top--;
        return SP_END_IGNORED;
    }
    if (!is_selected(lane, region))
        return SP_END_IGNORED;
    if (lane->hidden_depth > 0) {
        lane->hidden_depth--;
        return SP_END_IGNORED;
    }
    for (; sp_frame_can_end(*frame); --*frame)
        if (sp_frame_region(*frame) == region && sp_frame_kind(*frame) != SP_FRAME_RETURNED)
            return SP_END_CROSSED;
    return SP_END_UNMATCHED;
}

/* Two CPUs' cycle counters can differ by a few ticks. */
static uint64_t end_of(const struct sp_frame *frame, uint64_t now)
{
    return now > frame->start ? now : frame->start;
}

void sp_lane_count(struct sp_lane *lane, const struct sp_reading *reading)
{
    size_t count = lane->recording->counter_count;
    struct sp_node_counts *counts = sp_frame_counts(lane->top);
    /* An MPI call may have been opened without a reading. */
    if (count == 0 || counts->counted_from < lane->top->start)
        return;
    counts->counted += end_of(lane->top, reading->ticks) - counts->counted_from;
    for (size_t i = 0; i < count; i++)
        counts->values[i] += reading->values[i] - counts->values[count + i];
}

void sp_lane_close_uncounted(struct sp_lane *lane, uint64_t now)
{
    const struct sp_frame *frame = lane->top;
    uint64_t end = end_of(frame, now);
    uint64_t duration = end - frame->start;
    if (!sp_timeline_try_store(&lane->timeline, frame->id, end, duration))
        sp_timeline_store_wide(&lane->timeline, frame->id, end, duration);
    sp_lane_commit(lane, duration);
}

void sp_lane_close(struct sp_lane *lane, const struct sp_reading *reading)
{
    if (lane->hooks)
        lane->hooks->close(lane);
    if (sp_frame_kind(lane->top) == SP_FRAME_INHERITED || sp_frame_has_moved(lane->top)) {
        lane->top--;
        return;
    }
    sp_lane_count(lane, reading);
    sp_lane_close_uncounted(lane, reading->ticks);
}

bool sp_lane_has_open_calls(const struct sp_lane *lane)
{
    const struct sp_frame *frame = lane->top;
    while (sp_frame_kind(frame) == SP_FRAME_INHERITED)
        frame--;
    return sp_frame_can_end(frame);
}

void sp_lane_keep_reading(struct sp_lane *lane, const struct sp_reading *reading)
{
    memcpy(lane->block->reading, reading->values, lane->recording->counter_count * sizeof(double));
    lane->block->flags |= SP_LANE_HAS_READING;
}
