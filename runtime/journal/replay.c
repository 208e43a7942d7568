#include "runtime/journal/replay.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "runtime/journal/activities.h"
#include "runtime/journal/calibration.h"
#include "runtime/journal/events.h"
#include "runtime/journal/messages.h"
#include "runtime/journal/site_reading.h"
#include "runtime/modules/readers.h"

/* What one path's events add up to. */
struct event_sums {
    uint64_t calls;
    int64_t total_ns, min_ns, max_ns;
};

struct lane_replay {
    const struct sp_snapshot_lane *source;
    struct sp_lane_timeline *timeline;
    struct sp_message_log *messages; /* set if `timeline` is */
    struct event_sums *sums;
    uint64_t events;
    int64_t last_end_ns;
    bool is_broken; /* events are missing, so no later one is used */
};

struct replay {
    struct sp_snapshot *snapshot;
    const struct sp_role *role;
    struct sp_pool *kept;
    struct sp_time_scale scale;
    struct lane_replay *lanes;
    struct sp_activities activities;
    bool closes;    /* open regions count as completed */
    int64_t end_ns; /* the job's time */
};

static struct sp_node node_at(const struct sp_snapshot_lane *lane, size_t index)
{
    struct sp_node node;
    memcpy(&node, lane->nodes[index], sizeof node);
    return node;
}

static int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static int64_t job_time(const struct replay *replay, int64_t monotonic_ns)
{
    return sp_alignment_apply(replay->role->alignment, monotonic_ns);
}

static void add_call(struct event_sums *sum, int64_t duration_ns)
{
    if (sum->calls++ == 0 || duration_ns < sum->min_ns)
        sum->min_ns = duration_ns;
    sum->max_ns = later(sum->max_ns, duration_ns);
    sum->total_ns = (int64_t)((uint64_t)sum->total_ns + (uint64_t)duration_ns);
}

/* Counts the events from words[*at] up to `count`, and stops at one that makes no sense. */
static bool sum_words(struct lane_replay *lane, const uint64_t *words, size_t count, size_t *at,
                      uint64_t *end)
{
    const struct sp_lane_timeline timeline = *lane->timeline;
    struct sp_event event = {.start_ns = lane->last_end_ns};
    uint64_t events = 0;
    uint64_t last_end = *end;
    size_t next = *at;
    bool valid = true;
    while (next < count &&
           (valid = sp_event_decode(&timeline, words, count, &next, &last_end, &event))) {
        add_call(&lane->sums[event.path], event.duration_ns);
        events++;
    }
    lane->events += events;
    if (valid)
        lane->last_end_ns = event.start_ns + event.duration_ns;
    lane->is_broken |= !valid;
    *at = next;
    *end = last_end;
    return valid;
}

/* A chunk that its lane does not count yet is still in the lane's window. */
static void read_chunks(struct replay *replay)
{
    struct sp_snapshot *snapshot = replay->snapshot;
    int fd = open(replay->role->events_file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return;
    struct sp_window_block *buffer = sp_pool_allocate(&snapshot->scratch, 1, sizeof *buffer);
    for (uint64_t offset = 0; buffer && sp_chunk_read(fd, offset, buffer) == 0;
         offset += sizeof buffer->chunk + buffer->chunk.words * sizeof *buffer->words) {
        const struct sp_chunk *chunk = &buffer->chunk;
        uint32_t id = chunk->lane & ~(uint32_t)SP_MESSAGE_CHUNK;
        struct lane_replay *lane = id < snapshot->lane_count ? &replay->lanes[id] : NULL;
        struct sp_log_chunk of_log = {*chunk, offset};
        if (chunk->lane & SP_TABLE_CHUNK)
            SP_POOL_APPEND(&snapshot->scratch, snapshot->log_chunks, snapshot->log_chunk_count,
                           of_log);
        if (lane && lane->messages && id != chunk->lane)
            sp_message_log_add_chunk(lane->messages, lane->source, buffer, offset, replay->kept);
        if (!lane || !lane->timeline || id != chunk->lane || lane->is_broken ||
            chunk->sequence != lane->timeline->chunks.count ||
            chunk->sequence >= lane->source->block->position >> 32)
            continue;
        sp_pool_append(replay->kept, &lane->timeline->chunks.offsets, &lane->timeline->chunks.count,
                       &offset, sizeof offset);
        sum_words(lane, buffer->words, chunk->words, &(size_t){0}, &(uint64_t){0});
    }
    close(fd);
}

static uint64_t listed_calls(const struct sp_snapshot_lane *lane)
{
    uint64_t calls = 0;
    for (size_t i = 0; i < lane->node_count; i++)
        calls += node_at(lane, i).state / 2 - node_at(lane, i).unlisted;
    return calls;
}

static void read_window(struct replay *replay, struct lane_replay *lane)
{
    struct sp_snapshot *snapshot = replay->snapshot;
    const struct sp_lane_block *block = lane->source->block;
    const uint64_t *words = lane->source->window;
    if (lane->timeline->chunks.count < block->position >> 32) {
        snapshot->is_damaged |=
            !(snapshot->header.flags & SP_JOURNAL_EVENTS_CUT) && !snapshot->is_changing;
        lane->is_broken = true;
        return;
    }
    size_t at = 0;
    uint64_t end = 0;
    if (!words || lane->is_broken ||
        !sum_words(lane, words, (uint32_t)block->position, &at, &end)) {
        snapshot->is_damaged |= lane->is_broken;
    } else if (!snapshot->is_changing && !(block->flags & SP_LANE_TIMELINE_STOPPED) &&
               at < lane->source->window_words && listed_calls(lane->source) == lane->events + 1) {
        /* The thread died between counting a call and publishing its event. */
        size_t size = (words[at] & SP_WIDE_EVENT) == SP_WIDE_EVENT ? SP_WIDE_WORDS : 1;
        if (at + size <= lane->source->window_words)
            sum_words(lane, words, at + size, &at, &end);
    }
    if (at > 0 && (lane->timeline->window = sp_pool_allocate(replay->kept, at, sizeof *words))) {
        memcpy(lane->timeline->window, words, at * sizeof *words);
        lane->timeline->window_words = at;
    }
}

static void read_message_window(struct replay *replay, struct lane_replay *lane)
{
    struct sp_snapshot *snapshot = replay->snapshot;
    if (!sp_message_log_add_window(lane->messages, lane->source, replay->kept))
        snapshot->is_damaged |=
            !(snapshot->header.flags & SP_JOURNAL_EVENTS_CUT) && !snapshot->is_changing;
}

/* From the events if all are there, so that the two tables agree to the nanosecond. */
static struct event_sums statistics_of(const struct replay *replay, const struct sp_node *node,
                                       const struct event_sums *events)
{
    uint64_t calls = node->state / 2;
    if (events->calls >= calls)
        return *events;
    struct event_sums sum = {calls, later(0, sp_scale_span(&replay->scale, (int64_t)node->total)),
                             later(0, sp_scale_span(&replay->scale, (int64_t)node->min)),
                             later(0, sp_scale_span(&replay->scale, (int64_t)node->max))};
    /* A kill can leave the extremes one call ahead of the total. */
    sum.max_ns = sum.max_ns < sum.total_ns ? sum.max_ns : sum.total_ns;
    sum.min_ns = sum.min_ns < sum.max_ns ? sum.min_ns : sum.max_ns;
    return sum;
}

/* An open call that is closed here is counted only if the lane has a last reading. */
static void read_counts(const struct replay *replay, const struct sp_snapshot_lane *lane,
                        size_t index, bool is_closed_here, struct sp_path *path)
{
    const struct sp_journal_header *header = &replay->snapshot->header;
    struct sp_node node = node_at(lane, index);
    const struct sp_node_counts *source = (const void *)(lane->nodes[index] + sizeof node);
    size_t count = header->counter_count;
    /* MPI calls are not counted unless that was asked for. */
    if (source->counted_from == 0)
        return;
    bool adds_open_call = is_closed_here && (lane->block->flags & SP_LANE_HAS_READING) &&
                          source->counted_from <= header->end.ticks;
    double *counts = node.state / 2 > 0 || adds_open_call
                         ? sp_pool_allocate(replay->kept, count, sizeof *counts)
                         : NULL;
    if (!counts)
        return;
    for (size_t i = 0; i < count; i++)
        counts[i] = source->values[i] +
                    (adds_open_call ? lane->block->reading[i] - source->values[count + i] : 0);
    uint64_t counted =
        source->counted + (adds_open_call ? header->end.ticks - source->counted_from : 0);
    path->counts = counts;
    path->counted_ns = counted == node.total && !is_closed_here
                           ? path->total_ns
                           : sp_scale_span(&replay->scale, (int64_t)counted);
}

/* Innermost first, as calls end; children come after their parents. */
static void make_paths(struct replay *replay, struct lane_replay *lane, struct sp_rank_lane *result)
{
    const struct sp_snapshot_lane *source = lane->source;
    bool has_root = source->block->flags & SP_LANE_HAS_ROOT;
    bool adds_events = lane->timeline && !lane->is_broken;
    for (size_t i = source->node_count; i-- > 0;) {
        struct sp_node node = node_at(source, i);
        struct sp_path *path = &result->paths[i];
        int64_t inner_ns = path->self_ns; /* its children have put their time here */
        bool is_root = has_root && i == 0;
        bool is_open = (node.state & 1) && (!is_root || replay->role->is_rank);
        int64_t start_ns = is_root ? job_time(replay, replay->role->root_start_ns)
                                   : sp_scale_instant(&replay->scale, node.start);
        struct event_sums sum = statistics_of(replay, &node, &lane->sums[i]);
        if (is_open && replay->closes) {
            struct sp_event event = {start_ns, later(0, replay->end_ns - start_ns), (int32_t)i};
            add_call(&sum, event.duration_ns);
            if (adds_events)
                sp_pool_append(replay->kept, &lane->timeline->closings,
                               &lane->timeline->closing_count, &event, sizeof event);
        }
        *path =
            (struct sp_path){.parent = node.parent,
                             .region = sp_snapshot_region(replay->snapshot, node.region),
                             .calls = sum.calls,
                             .total_ns = later(sum.total_ns, sum.max_ns),
                             .min_ns = sum.min_ns,
                             .max_ns = sum.max_ns,
                             .open = is_open && !replay->closes,
                             .open_since_ns = start_ns,
                             .empty_polls = node.unlisted < sum.calls ? node.unlisted : sum.calls};
        /* The children of an open path have calls that belong to its unfinished one. */
        int64_t self_ns = path->open ? sp_scale_span(&replay->scale, (int64_t)node.self)
                                     : path->total_ns - inner_ns;
        path->self_ns = self_ns < path->total_ns ? later(0, self_ns) : path->total_ns;
        if (node.parent >= 0 && result->paths[node.parent].self_ns < INT64_C(1) << 61)
            result->paths[node.parent].self_ns += path->total_ns;
        if (result->counters)
            read_counts(replay, source, i, is_open && replay->closes, path);
    }
    result->root = has_root && replay->role->is_rank && source->node_count > 0 ? 0 : -1;
}

static void add_annotations(const struct replay *replay, const struct sp_snapshot_lane *source,
                            struct sp_rank_lane *lane)
{
    const struct sp_snapshot *snapshot = replay->snapshot;
    for (size_t i = 0; lane->timeline && i < source->annotation_count; i++) {
        const struct sp_annotation_entry *entry = source->annotations[i];
        struct sp_annotation annotation = {
            sp_scale_instant(&replay->scale, entry->ticks), entry->node,
            (size_t)entry->text < snapshot->text_count ? snapshot->texts[entry->text] : NULL};
        if (entry->node >= -1 && entry->node < (int64_t)lane->path_count)
            SP_POOL_APPEND(replay->kept, lane->annotations, lane->annotation_count, annotation);
    }
}

static void add_lane(struct replay *replay, struct lane_replay *lane, struct sp_rank *rank)
{
    const struct sp_lane_block *block = lane->source->block;
    bool is_main_thread = block->flags & SP_LANE_IS_MAIN_THREAD;
    struct sp_rank_lane result = {
        .kind = sp_lane_kind_of(block->flags, replay->role->is_rank_process),
        .is_on_main_thread = is_main_thread && replay->role->is_rank_process,
        .hides_awaits = block->flags & SP_LANE_HIDES_AWAITS,
        .activity = replay->activities.of_lane[lane - replay->lanes],
        .pid = (int32_t)replay->snapshot->header.process.pid,
        .tid = block->tid,
        .id_in_journal = (uint32_t)(lane - replay->lanes),
        .paths = sp_pool_allocate(replay->kept, lane->source->node_count, sizeof *result.paths),
        .path_count = lane->source->node_count,
        .counters = replay->snapshot->counters,
        .counts_whole_rank = is_main_thread && !(block->flags & SP_LANE_COUNTS_ITSELF),
        .timeline = lane->timeline,
        .messages = lane->messages};
    if (!result.paths)
        return;
    snprintf(result.name, sizeof result.name, "%.*s", (int)sizeof block->name, block->name);
    make_paths(replay, lane, &result);
    add_annotations(replay, lane->source, &result);
    sp_tallies_add(lane->source, &result, rank, replay->kept);
    uint64_t calls = 0;
    bool is_used = result.activity != NULL || lane->source->has_sites;
    for (size_t i = 0; i < result.path_count; i++) {
        calls += result.paths[i].calls - result.paths[i].empty_polls;
        is_used |= result.paths[i].calls || result.paths[i].open;
    }
    if (lane->timeline) {
        result.event_count = lane->events + lane->timeline->closing_count;
        rank->dropped_events += calls > result.event_count ? calls - result.event_count : 0;
    }
    rank->unmatched_ends += block->unmatched_ends;
    rank->overflow_calls += block->overflow_calls;
    replay->snapshot->lanes[lane - replay->lanes].rank_lane = rank->lane_count;
    if (is_used)
        sp_pool_append(replay->kept, &rank->lanes, &rank->lane_count, &result, sizeof result);
}

static int prepare_lanes(struct replay *replay, size_t first_communicator)
{
    struct sp_snapshot *snapshot = replay->snapshot;
    replay->lanes =
        sp_pool_allocate(&snapshot->scratch, snapshot->lane_count, sizeof *replay->lanes);
    for (size_t i = 0; replay->lanes && i < snapshot->lane_count; i++) {
        struct lane_replay *lane = &replay->lanes[i];
        lane->source = &snapshot->lanes[i];
        size_t node_count = lane->source->node_count;
        lane->sums = sp_pool_allocate(&snapshot->scratch, node_count, sizeof *lane->sums);
        if (lane->source->block && replay->role->events_file &&
            (lane->timeline = sp_pool_allocate(replay->kept, 1, sizeof *lane->timeline)))
            *lane->timeline = (struct sp_lane_timeline){.chunks.file = replay->role->events_file,
                                                        .scale = replay->scale,
                                                        .node_count = (uint32_t)node_count};
        if (lane->timeline &&
            (lane->messages = sp_pool_allocate(replay->kept, 1, sizeof *lane->messages)))
            *lane->messages =
                (struct sp_message_log){.chunks.file = replay->role->events_file,
                                        .scale = replay->scale,
                                        .node_count = (uint32_t)node_count,
                                        .first_communicator = first_communicator,
                                        .communicator_count = snapshot->communicator_count};
    }
    return snapshot->scratch.exhausted || replay->kept->exhausted ? -1 : 0;
}

/* Other threads may have gone on for a moment after the journal's end was noted. */
static void find_end(struct replay *replay)
{
    if (replay->role->replaced_ns)
        replay->end_ns = later(replay->end_ns, job_time(replay, replay->role->replaced_ns));
    for (struct lane_replay *lane = replay->lanes;
         lane < replay->lanes + replay->snapshot->lane_count; lane++) {
        replay->end_ns = later(replay->end_ns, lane->last_end_ns);
        for (size_t i = 0; i < lane->source->node_count; i++) {
            uint64_t start = node_at(lane->source, i).start;
            if (start)
                replay->end_ns = later(replay->end_ns, sp_scale_instant(&replay->scale, start));
        }
    }
}

int sp_replay(struct sp_snapshot *snapshot, const struct sp_role *role, struct sp_rank *rank,
              struct sp_pool *kept, int64_t *end_ns)
{
    uint32_t state = snapshot->header.state;
    struct sp_calibration calibration = sp_calibrate(snapshot, role->is_rank, role->alignment);
    struct replay replay = {.snapshot = snapshot,
                            .role = role,
                            .kept = kept,
                            .scale = calibration.scale,
                            .end_ns = calibration.last_ns,
                            .closes = state == SP_JOURNAL_CHECKPOINT ||
                                      state == SP_JOURNAL_FINISHED || role->replaced_ns};
    size_t first_lane = rank->lane_count;
    if (prepare_lanes(&replay, rank->communicator_count) < 0)
        return -1;
    for (size_t i = 0; i < snapshot->communicator_count; i++)
        sp_pool_append(kept, &rank->communicators, &rank->communicator_count,
                       &snapshot->communicators[i], sizeof *rank->communicators);
    if (role->events_file)
        read_chunks(&replay);
    for (size_t i = 0; i < snapshot->lane_count; i++) {
        if (replay.lanes[i].timeline) {
            read_window(&replay, &replay.lanes[i]);
            read_message_window(&replay, &replay.lanes[i]);
        }
    }
    find_end(&replay);
    if (sp_activities_read(&replay.activities, snapshot, &replay.scale, kept) < 0)
        return -1;
    for (size_t i = 0; i < snapshot->lane_count; i++)
        if (snapshot->lanes[i].block)
            add_lane(&replay, &replay.lanes[i], rank);
    struct sp_table_reading tables = {
        snapshot, role, replay.scale, rank, first_lane, rank->lane_count, replay.end_ns, NULL};
    sp_activities_add_lanes(&replay.activities, role->is_rank_process, rank, kept);
    sp_sites_add(snapshot, first_lane, role->is_rank_process, rank, kept);
    sp_tallies_finish(rank);
    sp_modules_read(&tables);
    *end_ns = tables.end_ns;
    if (role->is_rank && snapshot->header.event_cost_ticks > 0)
        rank->event_cost_ns = snapshot->header.event_cost_ticks * replay.scale.ns_per_tick;
    return snapshot->scratch.exhausted || kept->exhausted ? -1 : 0;
}
