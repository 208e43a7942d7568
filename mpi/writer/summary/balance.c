/* The rules and limits are those of python/scope_profiler/analysis; see docs/diagnosis.md. */
#include "mpi/writer/summary/balance.h"

#include <math.h>
#include <string.h>

#include "mpi/writer/summary/format.h"
#include "mpi/writer/text.h"

static const double notable_share = 0.05;
static const double notable_ns = 20e6;
static const double one_off_ns = 1e9;
static const double slower = 1.15;
static const double mild = 1.4;
static const double a_while_ns = 250e6;
static const double time_slice_ns = 4e6;
static const double contended = 0.13;
static const double most_noise = 2;
static const double next_to_none = 0.05;

/* Means are over the compared ranks. */
struct run {
    const struct sp_workload *workload;
    const struct sp_rank_times *times;
    const struct sp_rank_row *rows;
    int size, compared;
    double window, waiting, idle, named, longest_wait, start, starved, cpu;
    double end_skew;                /* how long the average rank had ended before the last did */
    struct sp_region_times outside; /* of all regions */
};

struct excess {
    const char *name; /* NULL outside all regions */
    const struct sp_region_times *times;
    double above_mean, others, cost;
};

static double useful(const struct sp_rank_times *times)
{
    return fmax(times->window - times->waiting, 0);
}

/* The share of its useful time in which a rank waited for a CPU; 0 if that is not known. */
static double starved(const struct run *run, int rank)
{
    const struct sp_rank_row *row = &run->rows[rank];
    double runnable = (double)row->main_cpu_ns + (double)row->cpu_wait_ns;
    double runnable_useful = fmax(runnable - run->times[rank].waiting, 0);
    double share =
        runnable_useful * (double)row->cpu_wait_ns / fmax(runnable * useful(&run->times[rank]), 1);
    return fmin(fmax(share, 0), 0.95);
}

static void take_means(struct run *run)
{
    double last_end = 0;
    double mean_end = 0;
    bool all_finished = true;
    for (int rank = 0; rank < run->size; rank++) {
        const struct sp_rank_times *times = &run->times[rank];
        if (!times->is_compared)
            continue;
        double outside = fmax(useful(times) - times->named, 0);
        sp_region_times_add(&run->outside,
                            &(struct sp_region_times){outside, outside, outside, 1, 0, 1, rank});
        run->window += times->window / run->compared;
        run->waiting += times->waiting / run->compared;
        run->idle += times->idle / run->compared;
        run->named += times->named / run->compared;
        run->longest_wait += times->longest_wait / run->compared;
        run->starved += starved(run, rank) / run->compared;
        run->cpu += (double)run->rows[rank].main_cpu_ns / run->compared;
        run->start += (double)run->rows[rank].start_ns / run->compared;
        mean_end += (double)run->rows[rank].end_ns / run->compared;
        last_end = fmax(last_end, (double)run->rows[rank].end_ns);
        all_finished &= run->rows[rank].state == SP_RANK_FINISHED;
    }
    run->end_skew = all_finished ? last_end - mean_end : 0;
}

/* The part of the excess that a single delay explains. */
static double one_off(const struct run *run, const struct excess *excess)
{
    const struct sp_region_times *times = excess->times;
    if (!excess->name)
        return run->longest_wait + run->end_skew;
    if (times->calls > 1)
        return times->spike * (1 - 1.0 / run->compared);
    return run->workload->has_mpi ? 0 : run->start - (double)run->rows[times->slowest].start_ns;
}

/* A rank that is slow in one region and as much faster in another delays nobody. */
static double cost_of(const struct run *run, const struct excess *excess)
{
    const struct sp_region_times *times = excess->times;
    const struct sp_rank_times *slowest = &run->times[times->slowest];
    double overall = useful(slowest) - (run->window - run->waiting);
    double named = slowest->named - run->named;
    bool is_shared = times->ranks == run->compared;
    if (run->workload->has_mpi)
        return fmin(fmin(excess->above_mean, is_shared && excess->name ? named : overall),
                    run->waiting + run->end_skew);
    /* Waiting may hide in any region, but it is next to none on the rank that is waited for. */
    if (is_shared && times->least >= next_to_none * times->most)
        return excess->above_mean;
    return fmin(excess->above_mean, fmax(named, overall));
}

static struct excess measure(const struct run *run, const char *name,
                             const struct sp_region_times *times)
{
    struct excess excess = {name, times, times->most - times->sum / run->compared,
                            (times->sum - times->most) / (run->compared - 1), 0};
    if (excess.above_mean > fmin(2 * one_off(run, &excess), one_off_ns))
        excess.cost = cost_of(run, &excess);
    return excess;
}

/* Where the kernel's figure is lacking, ranks that outnumber their node's CPUs take turns. */
static double running_share(const struct run *run, int rank)
{
    const struct sp_rank_row *row = &run->rows[rank];
    if (row->cpu_wait_ns >= 0 || row->node_cpus <= 0)
        return 1 - starved(run, rank);
    int neighbours = 0;
    for (int other = 0; other < run->size; other++)
        neighbours += strcmp(run->rows[other].host, row->host) == 0;
    return fmin((double)row->node_cpus / neighbours, 1);
}

static double mean_of_others(const struct run *run, double mean, double own)
{
    return (mean * run->compared - own) / (run->compared - 1);
}

/* Whether waiting for a CPU explains the extra time. */
static bool is_descheduled(const struct run *run, const struct excess *excess)
{
    int rank = excess->times->slowest;
    const struct sp_rank_times *times = &run->times[rank];
    double most = excess->times->most;
    double own = running_share(run, rank);
    double others = run->rows[rank].cpu_wait_ns < 0
                        ? own
                        : 1 - mean_of_others(run, run->starved, starved(run, rank));
    double cpu = (double)run->rows[rank].main_cpu_ns;
    double extra_cpu = cpu - mean_of_others(run, run->cpu, cpu);
    bool computes_more =
        times->waiting < run->waiting && extra_cpu >= (most - excess->others) * own / 2;
    if (own >= 1 - contended || computes_more)
        return false;
    double others_useful = mean_of_others(run, run->window - run->waiting, useful(times));
    if (own < others / slower && useful(times) * own < slower * others_useful * others)
        return true;
    double explained = fmax(fmin(slower / own, most_noise), slower * others / own);
    double chance = 2 * sqrt((1 - own) * most * time_slice_ns);
    return most < explained * excess->others + chance;
}

static bool is_imbalance(const struct run *run, const struct excess *excess)
{
    double most = excess->times->most;
    double others = excess->others;
    bool is_distinct =
        most >= mild * others || (most >= slower * others && most - others >= a_while_ns);
    return is_distinct && excess->cost >= fmax(notable_share * run->workload->run, notable_ns) &&
           !is_descheduled(run, excess);
}

/* Without MPI calls, of work and the waiting that mirrors it, work has the higher floor. */
static double weigh(const struct run *run, const struct excess *excess)
{
    if (run->workload->has_mpi)
        return is_imbalance(run, excess) ? excess->cost : 0;
    if (excess->cost <= 0 || (!excess->name && run->workload->names.count > 0))
        return 0;
    return excess->above_mean * (1 + excess->times->least / fmax(excess->times->most, 1));
}

static void print_worst_imbalance(struct sp_buffer *out, const struct run *run)
{
    const struct sp_workload *workload = run->workload;
    const struct sp_region_times *regions = (const struct sp_region_times *)workload->regions.data;
    struct excess worst = measure(run, NULL, &run->outside);
    double heaviest = weigh(run, &worst);
    for (int32_t i = 0; i < (int32_t)workload->names.count; i++) {
        struct excess excess = measure(run, sp_intern_key(&workload->names, i, NULL), &regions[i]);
        double weight = weigh(run, &excess);
        if (weight > heaviest) {
            worst = excess;
            heaviest = weight;
        }
    }
    if (heaviest <= 0 || !is_imbalance(run, &worst))
        return;
    sp_buffer_print(out, "  Imbalance: rank %d spends %s %s", worst.times->slowest,
                    sp_format_time(worst.times->most).text, worst.name ? "in " : "");
    sp_text_put_printable(out, worst.name ? worst.name : "outside any region", 60);
    if (worst.others > 0)
        sp_buffer_print(out, ", the others %s on average.\n", sp_format_time(worst.others).text);
    else
        sp_buffer_print(out, ", the others none.\n");
    sp_buffer_print(out, "  That costs %s, %.0f%% of the run. See scope-profiler inspect.\n",
                    sp_format_time(worst.cost).text, 100 * worst.cost / workload->run);
}

void sp_summary_balance(struct sp_buffer *out, const struct sp_index *index,
                        const struct sp_workload *workload)
{
    struct run run = {.workload = workload,
                      .times = (const struct sp_rank_times *)workload->ranks.data,
                      .rows = sp_index_rows(index, SP_TABLE_RANK_INFO),
                      .size = (int)sp_index_count(index, SP_TABLE_RANK_INFO)};
    if (workload->failed || workload->ranks.size != (size_t)run.size * sizeof *run.times)
        return;
    for (int rank = 0; rank < run.size; rank++)
        run.compared += run.times[rank].is_compared;
    take_means(&run);
    if (workload->has_mpi && run.compared > 0 && !sp_index_has_unfinished(index))
        sp_buffer_print(out, "  MPI calls take %.0f%% of the time after start-up.\n",
                        100 * (run.waiting - run.idle) / run.window);
    if (run.compared > 1)
        print_worst_imbalance(out, &run);
}
