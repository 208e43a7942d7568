/* The rules and limits are those of python/scope_profiler/analysis; see docs/diagnosis.md. */
#include "mpi/writer/summary/imbalance.h"

#include <math.h>
#include <string.h>

#include "mpi/writer/summary/roles.h"

static const double one_off_ns = 1e9;
static const double slower = 1.15;
static const double mild = 1.4;
static const double a_while_ns = 250e6;
static const double time_slice_ns = 4e6;
static const double contended = 0.13;
static const double most_noise = 2;

/* Means are over the compared ranks, but for a manager. */
struct run {
    const struct sp_workload *workload;
    const struct sp_rank_times *times;
    const struct sp_rank_row *rows;
    int size, compared;
    double window, waiting, named, longest_wait, start;
    double end_skew; /* how long the average rank had ended before the last did */
};

static bool is_compared(const struct run *run, int rank)
{
    return run->times[rank].is_compared && rank != run->workload->manager;
}

/* The share of its useful time in which a rank waited for a CPU; 0 if that is not known. */
static double starved(const struct run *run, int rank)
{
    const struct sp_rank_row *row = &run->rows[rank];
    double runnable = (double)row->main_cpu_ns + (double)row->cpu_wait_ns;
    double runnable_useful = fmax(runnable - run->times[rank].waiting, 0);
    double useful = sp_rank_useful(&run->times[rank]);
    double share = runnable_useful * (double)row->cpu_wait_ns / fmax(runnable * useful, 1);
    return fmin(fmax(share, 0), 0.95);
}

static void take_means(struct run *run)
{
    double last_end = 0;
    double mean_end = 0;
    bool all_finished = true;
    for (int rank = 0; rank < run->size; rank++) {
        const struct sp_rank_times *times = &run->times[rank];
        if (!is_compared(run, rank))
            continue;
        run->window += times->window / run->compared;
        run->waiting += times->waiting / run->compared;
        run->named += times->named / run->compared;
        run->longest_wait += times->longest_wait / run->compared;
        run->start += (double)run->rows[rank].start_ns / run->compared;
        mean_end += (double)run->rows[rank].end_ns / run->compared;
        last_end = fmax(last_end, (double)run->rows[rank].end_ns);
        all_finished &= run->rows[rank].state == SP_RANK_FINISHED;
    }
    run->end_skew = all_finished ? last_end - mean_end : 0;
}

/* The part of the excess that a single delay explains. */
static double one_off(const struct run *run, const struct sp_excess *excess)
{
    const struct sp_region_times *times = excess->times;
    if (!excess->name)
        return run->longest_wait + run->end_skew;
    if (times->calls > 1)
        return times->spike * (1 - 1.0 / run->compared);
    return run->workload->has_mpi ? 0 : run->start - (double)run->rows[times->top[0].rank].start_ns;
}

/* A rank that is slow in one region and as much faster in another delays nobody. */
static double cost_of(const struct run *run, const struct sp_excess *excess)
{
    const struct sp_region_times *times = excess->times;
    const struct sp_rank_times *slowest = &run->times[times->top[0].rank];
    double overall = sp_rank_useful(slowest) - (run->window - run->waiting);
    double named = slowest->named - run->named;
    bool is_shared = times->ranks == run->compared;
    if (run->workload->has_mpi)
        return fmin(fmin(excess->above_mean, is_shared && excess->name ? named : overall),
                    run->waiting + run->end_skew);
    /* Waiting may hide in any region, but it is next to none on the rank that is waited for. */
    if (excess->is_holdup || (is_shared && times->least >= SP_NEXT_TO_NONE * times->top[0].time))
        return excess->above_mean;
    return fmin(excess->above_mean, fmax(named, overall));
}

static bool is_distinct(const struct sp_excess *excess)
{
    return excess->slow >= mild * excess->others ||
           (excess->slow >= slower * excess->others && excess->slow - excess->others >= a_while_ns);
}

/* The culprits are nearer to the maximum than to the mean of the ranks that entered the region.
 * If those are alike, all are culprits, and the others are the ranks that did not enter. */
static void split(const struct run *run, struct sp_excess *excess)
{
    const struct sp_region_times *times = excess->times;
    double threshold = (times->top[0].time + times->sum / times->ranks) / 2;
    double sum = times->top[0].time;
    int count = 1;
    while (count < SP_TOP_RANKS && count < times->ranks - 1 && times->top[count].time > threshold)
        sum += times->top[count++].time;
    excess->culprits = count;
    excess->may_be_more = count == SP_TOP_RANKS && count < times->ranks - 1;
    excess->slow = sum / count;
    excess->others = count < times->ranks ? (times->sum - sum) / (times->ranks - count) : 0;
    if (times->ranks < run->compared && !is_distinct(excess)) {
        excess->culprits = times->ranks;
        excess->may_be_more = false;
        excess->slow = times->sum / times->ranks;
        excess->others = 0;
    }
}

static struct sp_excess measure(const struct run *run, const char *name,
                                const struct sp_region_times *times)
{
    struct sp_excess excess = {.name = name,
                               .times = times,
                               .is_holdup = sp_roles_is_holdup(run->workload, times),
                               .above_mean = times->top[0].time - times->sum / run->compared};
    split(run, &excess);
    if (excess.above_mean > fmin(2 * one_off(run, &excess), one_off_ns))
        excess.cost = cost_of(run, &excess);
    return excess;
}

/* Where the kernel's figure is lacking, ranks that outnumber their node's CPUs take turns. */
static double assumed_running(const struct run *run, int rank)
{
    const struct sp_rank_row *row = &run->rows[rank];
    if (row->node_cpus <= 0)
        return 1;
    int neighbours = 0;
    for (int other = 0; other < run->size; other++)
        neighbours += strcmp(run->rows[other].host, row->host) == 0;
    return fmin((double)row->node_cpus / neighbours, 1);
}

/* Means over some ranks. */
struct group {
    double running, cpu, waiting, useful;
};

static int known_culprits(const struct sp_excess *excess)
{
    return excess->culprits < SP_TOP_RANKS ? excess->culprits : SP_TOP_RANKS;
}

bool sp_excess_has_culprit(const struct sp_excess *excess, int rank)
{
    for (int i = 0; i < known_culprits(excess); i++)
        if (excess->times->top[i].rank == rank)
            return true;
    return false;
}

static void compare_groups(const struct run *run, const struct sp_excess *excess, struct group *own,
                           struct group *others)
{
    int count = known_culprits(excess);
    int slowest = excess->times->top[0].rank;
    for (int rank = 0; rank < run->size; rank++) {
        if (!is_compared(run, rank))
            continue;
        struct group *group = sp_excess_has_culprit(excess, rank) ? own : others;
        int size = group == own ? count : run->compared - count;
        group->running += (1 - starved(run, rank)) / size;
        group->cpu += run->times[rank].cpu / size;
        group->waiting += run->times[rank].waiting / size;
        group->useful += sp_rank_useful(&run->times[rank]) / size;
    }
    if (run->rows[slowest].cpu_wait_ns < 0)
        own->running = others->running = assumed_running(run, slowest);
}

/* Whether waiting for a CPU explains the extra time. */
static bool is_descheduled(const struct run *run, const struct sp_excess *excess)
{
    struct group own = {0};
    struct group others = {0};
    compare_groups(run, excess, &own, &others);
    bool computes_more = own.waiting < others.waiting &&
                         own.cpu - others.cpu >= (excess->slow - excess->others) * own.running / 2;
    if (own.running >= 1 - contended || computes_more)
        return false;
    if (own.running < others.running / slower &&
        own.useful * own.running < slower * others.useful * others.running)
        return true;
    double explained =
        fmax(fmin(slower / own.running, most_noise), slower * others.running / own.running);
    /* Contention would have made the others the slow ones. */
    if (own.running >= others.running + contended)
        explained = slower;
    double chance = 2 * sqrt((1 - own.running) * excess->slow * time_slice_ns);
    return excess->slow < explained * excess->others + chance;
}

static bool is_imbalance(const struct run *run, const struct sp_excess *excess)
{
    return is_distinct(excess) && excess->cost >= sp_workload_notable(run->workload) &&
           !is_descheduled(run, excess);
}

static bool is_work(const struct sp_excess *excess)
{
    return excess->is_holdup || !excess->times->is_named_like_waiting;
}

/* Without MPI calls, hold-ups come first. Otherwise, of work and the waiting that mirrors it, work
 * has the higher floor. */
static double weigh(const struct run *run, const struct sp_excess *excess)
{
    const struct sp_region_times *times = excess->times;
    if (run->workload->has_mpi)
        return is_imbalance(run, excess) ? excess->cost : 0;
    if (excess->cost <= 0)
        return 0;
    return excess->above_mean * (1 + times->least / fmax(times->top[0].time, 1)) +
           (excess->is_holdup ? 2 * run->workload->run : 0);
}

/* Has no `times` if no region has an excess. */
static struct sp_excess find_worst(const struct run *run)
{
    struct sp_excess worst = {0};
    const struct sp_workload *workload = run->workload;
    const struct sp_region_times *regions = (const struct sp_region_times *)workload->regions.data;
    double heaviest = 0;
    bool has_work = false;
    for (int32_t i = 0; i < (int32_t)workload->names.count; i++) {
        struct sp_excess excess =
            measure(run, sp_intern_key(&workload->names, i, NULL), &regions[i]);
        double weight = is_work(&excess) ? weigh(run, &excess) : 0;
        has_work |= is_work(&excess);
        if (weight > heaviest) {
            worst = excess;
            heaviest = weight;
        }
    }
    /* Without MPI calls, waiting may hide outside the regions. */
    struct sp_excess outside = measure(run, NULL, &workload->outside);
    if ((workload->has_mpi || !has_work) && weigh(run, &outside) > heaviest)
        return outside;
    return worst;
}

bool sp_imbalance_find(struct sp_excess *worst, const struct sp_workload *workload,
                       const struct sp_rank_row *rows)
{
    struct run run = {.workload = workload,
                      .times = (const struct sp_rank_times *)workload->ranks.data,
                      .rows = rows,
                      .size = (int)(workload->ranks.size / sizeof *run.times),
                      .compared = workload->compared};
    if (run.compared < 2)
        return false;
    take_means(&run);
    *worst = find_worst(&run);
    return worst->times && is_imbalance(&run, worst);
}
