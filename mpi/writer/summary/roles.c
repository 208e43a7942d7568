#include "mpi/writer/summary/roles.h"

#include <math.h>

static const double minority = 0.45;
static const double managers_share = 1.0 / 3;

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

/* The one rank, of three or more, that has little of the work that each of the others has; or -1.
 */
static int find_manager(const struct sp_workload *workload)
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

/* Sums over the ranks cannot be taken apart, so those without a manager are gathered anew. */
void sp_roles_reduce_workload(struct sp_workload *workload, struct sp_team *team,
                              const struct sp_share *share)
{
    sp_workload_reduce(workload, team, share, -1);
    int64_t manager = team->member == 0 && !workload->failed ? find_manager(workload) : -1;
    sp_team_combine(team, SP_TEAM_MAX, &manager, 1);
    if (manager >= 0) {
        sp_workload_clear(workload);
        sp_workload_reduce(workload, team, share, (int)manager);
    }
}
