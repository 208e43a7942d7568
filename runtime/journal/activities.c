#include "runtime/journal/activities.h"

#include <stdio.h>

enum { OF_ANY_TASK = SP_LANE_OF_TASKS | SP_LANE_OF_GREENLETS };

enum sp_lane_kind sp_lane_kind_of(uint32_t flags, bool is_rank_process)
{
    if (flags & OF_ANY_TASK)
        return flags & SP_LANE_OF_TASKS ? SP_LANE_TASK : SP_LANE_GREENLET;
    if (!is_rank_process)
        return SP_LANE_PROCESS;
    return flags & SP_LANE_IS_MAIN_THREAD ? SP_LANE_MAIN : SP_LANE_THREAD;
}

static const char *copy_name(struct sp_pool *kept, const char *name, size_t size)
{
    char copy[sizeof(struct sp_activity_block)];
    snprintf(copy, sizeof copy, "%.*s", (int)size, name);
    return sp_pool_copy_text(kept, copy);
}

static struct sp_activity convert(const struct sp_activity_block *block,
                                  const struct sp_time_scale *scale, struct sp_pool *kept)
{
    bool is_task = block->flags & OF_ANY_TASK;
    return (struct sp_activity){
        .name = copy_name(kept, block->name, sizeof block->name),
        .coroutine = copy_name(kept, block->coroutine, sizeof block->coroutine),
        .start_ns = sp_scale_instant(scale, block->start),
        .end_ns = block->end ? sp_scale_instant(scale, block->end) : -1,
        .cpu_ns = is_task ? -1 : block->cpu_ns,
        .ident = is_task ? -1 : (int64_t)block->ident,
        .is_daemon = is_task ? -1 : block->is_daemon != 0,
        .steps = is_task ? (int64_t)block->steps : -1,
        .running_ns = is_task ? sp_scale_span(scale, (int64_t)block->running) : -1,
        .awaiting_ns = is_task ? sp_scale_span(scale, (int64_t)block->awaiting) : -1};
}

/* The first lane of each thread. */
struct threads {
    struct sp_intern tids;
    size_t *lanes; /* by number in `tids` */
};

static void find_threads(struct threads *threads, const struct sp_snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->lane_count; i++) {
        const struct sp_lane_block *lane = snapshot->lanes[i].block;
        uint32_t known = threads->tids.count;
        if (lane && !(lane->flags & OF_ANY_TASK) &&
            sp_intern_add(&threads->tids, &lane->tid, sizeof lane->tid) == (int32_t)known)
            threads->lanes[known] = i;
    }
}

/* Returns SIZE_MAX for none. */
static size_t lane_of(const struct sp_activity_block *block, const struct threads *threads)
{
    if (block->flags & OF_ANY_TASK)
        return (size_t)block->lane - 1;
    int32_t number = sp_intern_find(&threads->tids, &block->tid, sizeof block->tid);
    return number < 0 ? SIZE_MAX : threads->lanes[number];
}

int sp_activities_read(struct sp_activities *activities, struct sp_snapshot *snapshot,
                       const struct sp_time_scale *scale, struct sp_pool *kept)
{
    struct sp_pool *scratch = &snapshot->scratch;
    size_t count = snapshot->activity_count;
    *activities = (struct sp_activities){
        snapshot, sp_pool_allocate(scratch, snapshot->lane_count, sizeof *activities->of_lane),
        sp_pool_allocate(scratch, count, sizeof *activities->laneless)};
    struct threads threads = {.lanes =
                                  sp_pool_allocate(scratch, snapshot->lane_count, sizeof(size_t))};
    struct sp_activity *all = sp_pool_allocate(kept, count, sizeof *all);
    if (scratch->exhausted || !all)
        return -1;
    find_threads(&threads, snapshot);
    for (size_t i = 0; i < count; i++) {
        size_t lane = lane_of(snapshot->activities[i], &threads);
        all[i] = convert(snapshot->activities[i], scale, kept);
        if (lane < snapshot->lane_count && snapshot->lanes[lane].block &&
            !activities->of_lane[lane])
            activities->of_lane[lane] = &all[i];
        else
            activities->laneless[i] = &all[i];
    }
    sp_intern_clear(&threads.tids);
    return 0;
}

void sp_activities_add_lanes(const struct sp_activities *activities, bool is_rank_process,
                             struct sp_rank *rank, struct sp_pool *kept)
{
    const struct sp_snapshot *snapshot = activities->snapshot;
    int32_t pid = (int32_t)snapshot->header.process.pid;
    for (size_t i = 0; i < snapshot->activity_count; i++) {
        const struct sp_activity_block *block = snapshot->activities[i];
        uint32_t flags = block->flags | (block->tid == pid ? SP_LANE_IS_MAIN_THREAD : 0);
        struct sp_rank_lane lane = {.kind = sp_lane_kind_of(flags, is_rank_process),
                                    .pid = pid,
                                    .tid = block->tid,
                                    .is_on_main_thread = block->tid == pid && is_rank_process,
                                    .activity = activities->laneless[i],
                                    .root = -1};
        if (lane.activity)
            sp_pool_append(kept, &rank->lanes, &rank->lane_count, &lane, sizeof lane);
    }
}
