#include "mpi/writer/summary/roles.h"

#include <math.h>

static const double minority = 0.45;
static const double managers_share = 1.0 / 3;
static const double waking = 4; /* how much longer than its sleep a nap may last on a busy node */

static double least_of_all(const struct sp_workload *workload, const struct sp_region_times *region)
{
    return region->ranks == workload->compared ? region->least : 0;
}

static bool has_floor(const struct sp_workload *workload, const struct sp_region_times *region)
{
    return least_of_all(workload, region) >= SP_NEXT_TO_NONE * region->top[0].time;
}

/* If more are slow than were kept, any rank may be. */
static bool may_be_slow(const struct sp_region_times *region, int rank, double threshold)
{
    for (int i = 0; i < SP_TOP_RANKS; i++) {
        if (i == region->ranks || region->top[i].time <= threshold)
            return false;
        if (region->top[i].rank == rank)
            return true;
    }
    return region->ranks > SP_TOP_RANKS;
}

/* A region in which some rank spends no time looks more like waiting than one with a floor. */
static bool mirrors(const struct sp_workload *workload, const struct sp_region_times *mirror,
                    const struct sp_region_times *region)
{
    double most = region->top[0].time;
    double gap = mirror->top[0].time - mirror->least;
    return mirror->ranks == workload->compared &&
           mirror->sum / workload->compared - mirror->least > (1 - minority) * gap &&
           gap >= (most - least_of_all(workload, region)) / 2 &&
           (has_floor(workload, region) ||
            (mirror != &workload->outside && !has_floor(workload, mirror))) &&
           may_be_slow(region, mirror->quickest, (most + region->sum / workload->compared) / 2);
}

bool sp_roles_is_holdup(const struct sp_workload *workload, const struct sp_region_times *region)
{
    const struct sp_region_times *regions = (const struct sp_region_times *)workload->regions.data;
    double most = region->top[0].time;
    double mean = region->sum / workload->compared;
    double least = least_of_all(workload, region);
    if (workload->has_mpi || region == &workload->outside ||
        most - mean < sp_workload_notable(workload) || mean - least >= minority * (most - least))
        return false;
    for (size_t i = 0; i < workload->names.count; i++)
        if (mirrors(workload, &regions[i], region))
            return true;
    return mirrors(workload, &workload->outside, region);
}

static double polling(const struct sp_rank_times *times)
{
    return times->polling + (times->polls_outside ? sp_rank_outside(times) : 0);
}

/* A nap is what a rank has more of than the rank that polls least, as far as it has less other work
 * than the rank with the most, and slept. */
void sp_roles_charge_naps(struct sp_workload *workload)
{
    struct sp_rank_times *ranks = (struct sp_rank_times *)workload->ranks.data;
    struct sp_rank_times *end = ranks + workload->ranks.size / sizeof *ranks;
    double least_polling = INFINITY;
    double most_rest = 0;
    for (struct sp_rank_times *times = ranks; times < end; times++) {
        if (times->is_compared) {
            least_polling = fmin(least_polling, polling(times));
            most_rest = fmax(most_rest, sp_rank_useful(times) - polling(times));
        }
    }
    for (struct sp_rank_times *times = ranks; times < end; times++) {
        double own = polling(times);
        double off_cpu = times->window - fmax(times->cpu, 0);
        double slept = fmin(off_cpu, waking * (off_cpu - fmax(times->cpu_wait, 0)));
        double naps = fmin(own - least_polling, most_rest - (sp_rank_useful(times) - own));
        naps = fmax(fmin(naps, slept), 0);
        times->named -= naps * times->polling / fmax(own, 1);
        times->waiting += naps;
    }
}

static double named(const struct sp_rank_times *times)
{
    return times->named;
}

/* The rank with less than this share of the work of any other; or -1. */
static int find_light(const struct sp_workload *workload,
                      double (*work)(const struct sp_rank_times *), double share)
{
    const struct sp_rank_times *ranks = (const struct sp_rank_times *)workload->ranks.data;
    int lightest = -1;
    double least = INFINITY;
    double second = INFINITY;
    for (int rank = 0; rank < (int)(workload->ranks.size / sizeof *ranks); rank++) {
        double own = ranks[rank].is_compared ? work(&ranks[rank]) : INFINITY;
        second = fmin(second, fmax(least, own));
        lightest = own < least ? rank : lightest;
        least = fmin(least, own);
    }
    return least < share * second && second >= sp_workload_notable(workload) ? lightest : -1;
}

int sp_roles_find_manager(const struct sp_workload *workload)
{
    const struct sp_rank_times *ranks = (const struct sp_rank_times *)workload->ranks.data;
    const struct sp_region_times *regions = (const struct sp_region_times *)workload->regions.data;
    if (workload->compared < 3)
        return -1;
    for (size_t i = 0; i < workload->names.count; i++)
        if (sp_roles_is_holdup(workload, &regions[i]))
            return -1;
    int rank = find_light(workload, workload->has_mpi ? sp_rank_useful : named, managers_share);
    if (rank >= 0)
        return rank;
    /* Its main thread may sleep while another hands out the work. */
    rank = find_light(workload, named, SP_NEXT_TO_NONE);
    bool is_asleep = rank >= 0 && ranks[rank].cpu >= 0 &&
                     ranks[rank].cpu < managers_share * sp_rank_useful(&ranks[rank]);
    return is_asleep ? rank : -1;
}
