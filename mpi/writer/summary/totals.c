#include "mpi/writer/summary/totals.h"

#include <math.h>

#include "mpi/writer/summary/reduce.h"

enum { TIMES = -1 };

struct key {
    int32_t path, set;
};

struct times {
    struct sp_path_total total;
    /* While a member adds its ranks, one after the other: 1 + the last rank seen, and its time. */
    int32_t last_rank, last_timed_rank;
    int64_t last_rank_ns;
};

struct counts {
    int64_t max_ns, total_ns, lanes;
    int64_t last_rank, last_rank_ns; /* as in struct times, over main lanes */
    struct sum {
        double value;
        int64_t lanes;
    } sums[];
};

static size_t offset_of(const struct sp_totals *totals, int32_t number)
{
    if ((uint32_t)number == totals->keys.count)
        return totals->records.size;
    return ((const size_t *)totals->offsets.data)[number];
}

static void *find(const struct sp_totals *totals, struct key key)
{
    int32_t number = sp_intern_find(&totals->keys, &key, sizeof key);
    return number < 0 ? NULL : totals->records.data + offset_of(totals, number);
}

/* Returns the key's record, zeroed if it is new, or NULL. It moves when the next one is added. */
static void *record(struct sp_totals *totals, struct key key, size_t size)
{
    void *found = totals->failed ? NULL : find(totals, key);
    if (found || totals->failed)
        return found;
    sp_buffer_put(&totals->offsets, &totals->records.size, sizeof(size_t));
    void *added = sp_buffer_extend(&totals->records, size);
    totals->failed =
        !added || totals->offsets.failed || sp_intern_add(&totals->keys, &key, sizeof key) < 0;
    return totals->failed ? NULL : added;
}

static void add_times(struct sp_totals *totals, int32_t number, const struct sp_path *path,
                      int rank, bool is_in_task)
{
    struct times *times = record(totals, (struct key){number, TIMES}, sizeof *times);
    if (!times)
        return;
    struct sp_path_total *total = &times->total;
    total->open_calls += path->open;
    total->has_tasks |= is_in_task;
    total->ranks += times->last_rank != rank + 1;
    times->last_rank = rank + 1;
    if (path->calls == 0)
        return;
    if (times->last_timed_rank != rank + 1) {
        total->timed_ranks++;
        times->last_timed_rank = rank + 1;
        times->last_rank_ns = 0;
    }
    times->last_rank_ns += path->total_ns;
    if (total->calls == 0 || times->last_rank_ns > total->max_ns) {
        total->max_ns = times->last_rank_ns;
        total->slowest = rank;
    }
    total->calls += (int64_t)path->calls;
    total->total_ns += path->total_ns;
}

/* Lanes run side by side, but a rank's main lanes are programs that ran one after the other,
 * and its tasks take turns and count only while they run. */
static void add_counted_time(struct counts *counts, int64_t ns, enum sp_lane_kind kind, int rank)
{
    if (kind != SP_LANE_THREAD && kind != SP_LANE_PROCESS) {
        ns += counts->last_rank == rank + 1 ? counts->last_rank_ns : 0;
        counts->last_rank = rank + 1;
        counts->last_rank_ns = ns;
    }
    if (ns > counts->max_ns)
        counts->max_ns = ns;
}

static void add_counts(struct sp_totals *totals, const struct sp_part_lane *lane, size_t index,
                       int rank)
{
    const struct sp_path *path = &lane->source->paths[index];
    struct key key = {lane->paths[index], lane->set};
    size_t count = lane->source->counters->counter_count;
    bool any = false;
    for (size_t i = 0; i < count; i++)
        any |= !isnan(path->counts[i]);
    struct counts *counts =
        any ? record(totals, key, sizeof *counts + count * sizeof(struct sum)) : NULL;
    if (!counts)
        return;
    counts->lanes++;
    counts->total_ns += path->counted_ns;
    add_counted_time(counts, path->counted_ns, lane->source->kind, rank);
    for (size_t i = 0; i < count; i++) {
        if (!isnan(path->counts[i])) {
            counts->sums[i].value += path->counts[i];
            counts->sums[i].lanes++;
        }
    }
}

static void add_lane(struct sp_totals *totals, const struct sp_part_lane *lane, int rank)
{
    for (size_t i = 0; i < lane->source->path_count; i++) {
        const struct sp_path *path = &lane->source->paths[i];
        if (path->calls > 0 || path->open)
            add_times(totals, lane->paths[i], path, rank, sp_lane_is_of_tasks(lane->source));
        if (path->calls > 0 && path->counts && lane->set >= 0)
            add_counts(totals, lane, i, rank);
    }
}

/* `later` covers later ranks, so the first of equally slow ranks stays the slowest. */
static void merge_times(struct sp_path_total *total, const struct sp_path_total *later)
{
    if (later->calls > 0 && (total->calls == 0 || later->max_ns > total->max_ns)) {
        total->max_ns = later->max_ns;
        total->slowest = later->slowest;
    }
    total->calls += later->calls;
    total->open_calls += later->open_calls;
    total->total_ns += later->total_ns;
    total->ranks += later->ranks;
    total->has_tasks |= later->has_tasks;
    total->timed_ranks += later->timed_ranks;
}

static void merge_counts(struct counts *counts, const struct counts *other, size_t size)
{
    counts->lanes += other->lanes;
    counts->total_ns += other->total_ns;
    if (other->max_ns > counts->max_ns)
        counts->max_ns = other->max_ns;
    for (size_t i = 0; i < (size - sizeof *counts) / sizeof(struct sum); i++) {
        counts->sums[i].value += other->sums[i].value;
        counts->sums[i].lanes += other->sums[i].lanes;
    }
}

/* Every field of a message is a multiple of 8 bytes, so its records can be read in place. */
static void merge(void *totals, const struct sp_buffer *message)
{
    for (const char *cursor = message->data; cursor < message->data + message->size;) {
        struct key key;
        sp_take(&cursor, &key, sizeof key);
        size_t size = (size_t)sp_take_number(&cursor);
        void *ours = record(totals, key, size);
        if (!ours)
            return;
        if (key.set == TIMES)
            merge_times(ours, (const struct sp_path_total *)cursor);
        else
            merge_counts(ours, (const struct counts *)cursor, size);
        cursor += size;
    }
}

static void pack(const void *context, struct sp_buffer *message)
{
    const struct sp_totals *totals = context;
    for (int32_t i = 0; i < (int32_t)totals->keys.count; i++) {
        size_t size = offset_of(totals, i + 1) - offset_of(totals, i);
        sp_buffer_put(message, sp_intern_key(&totals->keys, i, NULL), sizeof(struct key));
        sp_buffer_put_number(message, (int64_t)size);
        sp_buffer_put(message, totals->records.data + offset_of(totals, i), size);
    }
}

void sp_totals_reduce(struct sp_totals *totals, struct sp_team *team, const struct sp_share *share)
{
    for (size_t i = 0; i < share->part_count; i++) {
        const struct sp_part *part = &share->parts[i];
        for (size_t lane = 0; lane < part->rank->lane_count; lane++)
            add_lane(totals, &part->lanes[lane], part->rank->rank);
    }
    sp_reduce(team, totals, &totals->failed, pack, merge);
}

const struct sp_path_total *sp_totals_path(const struct sp_totals *totals, int32_t path)
{
    return find(totals, (struct key){path, TIMES});
}

bool sp_totals_counts(const struct sp_totals *totals, int32_t path, int32_t number,
                      const struct sp_counter_set *set, double *counts, double *seconds,
                      double *summed_seconds)
{
    const struct counts *found = find(totals, (struct key){path, number});
    if (!found)
        return false;
    for (size_t i = 0; i < set->counter_count; i++) {
        /* Only the rank that owns a socket counts it. */
        int64_t needed = set->counters[i].per_socket ? 1 : found->lanes;
        counts[i] = found->sums[i].lanes >= needed ? found->sums[i].value : NAN;
    }
    *seconds = (double)found->max_ns / 1e9;
    *summed_seconds = (double)found->total_ns / 1e9;
    return true;
}

void sp_totals_clear(struct sp_totals *totals)
{
    sp_intern_clear(&totals->keys);
    sp_buffer_clear(&totals->offsets);
    sp_buffer_clear(&totals->records);
    totals->failed = false;
}
