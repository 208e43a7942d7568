/* python/scope_profiler/analysis/times.py has the same limits and names. */
#include "mpi/writer/summary/workload.h"

#include <math.h>

#include "mpi/writer/summary/reduce.h"

static const double notable_share = 0.05;
static const double notable_ns = 20e6;

static struct sp_region_times times_of_rank(int rank, double own, double calls, double spike)
{
    return (struct sp_region_times){.sum = own,
                                    .least = own,
                                    .top = {{own, rank}},
                                    .calls = calls,
                                    .spike = spike,
                                    .ranks = 1,
                                    .quickest = rank};
}

/* Adds ranks that come after those that `times` has. */
static void add_times(struct sp_region_times *times, const struct sp_region_times *later)
{
    bool is_slower = times->ranks == 0 || later->top[0].time > times->top[0].time;
    const struct sp_region_times *quick =
        times->ranks == 0 || later->least < times->least ? later : times;
    struct sp_region_times sum = is_slower ? *later : *times;
    sum.sum = times->sum + later->sum;
    sum.least = quick->least;
    sum.quickest = quick->quickest;
    sum.ranks = times->ranks + later->ranks;
    for (int i = 0, j = 0; i + j < SP_TOP_RANKS && i + j < sum.ranks;) {
        struct sp_top_rank *next = &sum.top[i + j];
        if (i == times->ranks || (j < later->ranks && later->top[j].time > times->top[i].time))
            *next = later->top[j++];
        else
            *next = times->top[i++];
    }
    *times = sum;
}

static void add_region(struct sp_workload *workload, const char *name,
                       const struct sp_region_times *later)
{
    struct sp_region_times *times =
        sp_named_element(&workload->names, &workload->regions, sizeof *times, name);
    if (times)
        add_times(times, later);
    workload->failed |= !times;
}

static void add_rank(struct sp_workload *workload, const struct sp_rank *rank)
{
    struct sp_rank_tally tally = sp_rank_tally_of(rank, workload->run, workload->has_mpi);
    workload->failed |= tally.usages.failed;
    int32_t count = rank->rank == workload->manager ? 0 : (int32_t)tally.names.count;
    for (int32_t i = 0; i < count && !workload->failed; i++) {
        const char *name = sp_intern_key(&tally.names, i, NULL);
        const struct sp_usage *usage = (const struct sp_usage *)tally.usages.data + i;
        double own = usage->own;
        double usual = (usage->total - usage->longest) / fmax(usage->calls - 1, 1);
        double spike = fmax(fmin(usage->longest - usual, own), 0);
        struct sp_region_times times = times_of_rank(rank->rank, own, usage->calls, spike);
        times.is_named_like_waiting = !workload->has_mpi && sp_sounds_like_waiting(name);
        add_region(workload, name, &times);
    }
    sp_buffer_put(&workload->ranks, &tally.times, sizeof tally.times);
    workload->failed |= workload->ranks.failed;
    sp_rank_tally_clear(&tally);
}

static void merge(void *context, const struct sp_buffer *message)
{
    struct sp_workload *workload = context;
    for (const char *cursor = message->data; cursor < message->data + message->size;) {
        struct sp_region_times times;
        sp_take(&cursor, &times, sizeof times);
        add_region(workload, sp_take_text(&cursor), &times);
    }
}

static void pack(const void *context, struct sp_buffer *message)
{
    const struct sp_workload *workload = context;
    const struct sp_region_times *regions = (const struct sp_region_times *)workload->regions.data;
    for (int32_t i = 0; i < (int32_t)workload->names.count; i++) {
        sp_buffer_put(message, &regions[i], sizeof *regions);
        sp_buffer_put_text(message, sp_intern_key(&workload->names, i, NULL));
    }
}

static void agree_on_run(struct sp_workload *workload, struct sp_team *team,
                         const struct sp_share *share)
{
    enum { RUN, HAS_MPI, FACTS };
    int64_t facts[FACTS] = {0};
    for (size_t i = 0; i < share->part_count; i++) {
        int64_t window = sp_rank_window(share->parts[i].rank);
        facts[RUN] = window > facts[RUN] ? window : facts[RUN];
        facts[HAS_MPI] = facts[HAS_MPI] || sp_rank_calls_mpi(share->parts[i].rank);
    }
    sp_team_combine(team, SP_TEAM_MAX, facts, FACTS);
    workload->run = (double)facts[RUN];
    workload->has_mpi = facts[HAS_MPI];
}

static void compare_outside(struct sp_workload *workload)
{
    const struct sp_rank_times *ranks = (const struct sp_rank_times *)workload->ranks.data;
    for (int rank = 0; rank < (int)(workload->ranks.size / sizeof *ranks); rank++) {
        struct sp_region_times times = times_of_rank(rank, sp_rank_outside(&ranks[rank]), 1, 0);
        if (ranks[rank].is_compared && rank != workload->manager)
            add_times(&workload->outside, &times);
    }
    workload->compared = workload->outside.ranks;
}

void sp_workload_reduce(struct sp_workload *workload, struct sp_team *team,
                        const struct sp_share *share, int manager)
{
    workload->manager = manager;
    agree_on_run(workload, team, share);
    for (size_t i = 0; i < share->part_count; i++)
        add_rank(workload, share->parts[i].rank);
    sp_reduce(team, workload, &workload->failed, pack, merge);
    /* Not along the tree, where other members would carry a share that grows with the job. */
    workload->failed |= sp_team_gather(team, &workload->ranks, &(struct sp_error){0}) < 0;
    if (team->member == 0 && !workload->failed && workload->ranks.size > 0) {
        sp_charge_naps((struct sp_rank_times *)workload->ranks.data,
                       workload->ranks.size / sizeof(struct sp_rank_times));
        compare_outside(workload);
    }
}

double sp_workload_notable(const struct sp_workload *workload)
{
    return fmax(notable_share * workload->run, notable_ns);
}

void sp_workload_clear(struct sp_workload *workload)
{
    sp_buffer_clear(&workload->ranks);
    sp_intern_clear(&workload->names);
    sp_buffer_clear(&workload->regions);
    *workload = (struct sp_workload){0};
}
