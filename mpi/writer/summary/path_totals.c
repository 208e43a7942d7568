#include "mpi/writer/summary/path_totals.h"

#include <math.h>

/* The sums of a counter set: how many lanes counted, and then these two for each counter. */
enum { LANES, FIRST_COUNTER };
enum { VALUE, VALUE_LANES, PER_COUNTER };

int64_t sp_path_time_ns(const struct sp_path *path, const struct sp_rank *rank)
{
    bool lasts = path->open && rank->end_ns > path->open_since_ns;
    return path->total_ns + (lasts ? rank->end_ns - path->open_since_ns : 0);
}

static void add_calls(struct sp_totals *totals, const struct sp_numbered_lane *lane, size_t index,
                      const struct sp_rank *rank)
{
    const struct sp_path *path = &lane->source->paths[index];
    struct sp_total *total =
        sp_totals_get(totals, SP_TOTAL_OF_PATH, lane->paths[index], SP_PATH_SUMS);
    if (!total)
        return;
    total->sums[SP_PATH_RANKS] += total->sums[SP_PATH_LAST_RANK] != rank->rank + 1;
    total->sums[SP_PATH_LAST_RANK] = rank->rank + 1;
    total->sums[SP_PATH_CALLS] += (double)path->calls;
    total->sums[SP_PATH_CALLS_NS] += (double)path->total_ns;
    total->sums[SP_PATH_OPEN_CALLS] += path->open;
    total->sums[SP_PATH_TASK_LANES] += sp_lane_is_of_tasks(lane->source);
    int64_t ns = sp_path_time_ns(path, rank);
    if (path->calls > 0 || ns > 0)
        sp_total_add_time(total, rank->rank, ns);
}

static void add_counts(struct sp_totals *totals, const struct sp_numbered_lane *lane, size_t index,
                       int rank)
{
    const struct sp_path *path = &lane->source->paths[index];
    size_t count = lane->source->counters->counter_count;
    bool any = false;
    for (size_t i = 0; i < count; i++)
        any |= !isnan(path->counts[i]);
    size_t sums = FIRST_COUNTER + PER_COUNTER * count;
    struct sp_total *total =
        any ? sp_totals_get(totals, lane->set, lane->paths[index], sums) : NULL;
    if (!total)
        return;
    /* Threads run side by side. But a rank's main lanes are programs that ran one after the other,
     * and its tasks take turns and count only while they run. */
    if (lane->source->kind == SP_LANE_THREAD || lane->source->kind == SP_LANE_PROCESS) {
        total->total_ns += path->counted_ns;
        total->max_ns = path->counted_ns > total->max_ns ? path->counted_ns : total->max_ns;
    } else {
        sp_total_add_time(total, rank, path->counted_ns);
    }
    total->sums[LANES]++;
    for (size_t i = 0; i < count; i++) {
        double *counter = &total->sums[FIRST_COUNTER + PER_COUNTER * i];
        if (!isnan(path->counts[i])) {
            counter[VALUE] += path->counts[i];
            counter[VALUE_LANES]++;
        }
    }
}

void sp_path_totals_add(struct sp_totals *totals, const struct sp_numbered_rank *numbered)
{
    for (size_t number = 0; number < numbered->rank->lane_count; number++) {
        const struct sp_numbered_lane *lane = &numbered->lanes[number];
        for (size_t i = 0; i < lane->source->path_count; i++) {
            const struct sp_path *path = &lane->source->paths[i];
            if (path->calls > 0 || path->open)
                add_calls(totals, lane, i, numbered->rank);
            if (path->calls > 0 && path->counts && lane->set >= 0)
                add_counts(totals, lane, i, numbered->rank->rank);
        }
    }
}

void sp_path_totals_counts(const struct sp_total *total, const struct sp_counter_set *set,
                           double *counts)
{
    for (size_t i = 0; i < set->counter_count; i++) {
        const double *counter = &total->sums[FIRST_COUNTER + PER_COUNTER * i];
        /* Only the rank that owns a socket counts it. */
        double needed = set->counters[i].per_socket ? 1 : total->sums[LANES];
        counts[i] = counter[VALUE_LANES] >= needed ? counter[VALUE] : NAN;
    }
}
