/* python/scope_profiler/analysis/times.py has the same limits and names. */
#include "mpi/writer/summary/tally.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/base/ascii.h"

static const double survived_share = 0.8;
static const double poll_ns = 5000;
static const double waking = 4; /* how much longer than its sleep a nap may last on a busy node */

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool is_waiting(const struct sp_region_info *region)
{
    return sp_category_is_waiting(region->category);
}

static bool is_poll(const struct sp_region_info *region)
{
    const char *name = region->name;
    return is_waiting(region) &&
           (starts_with(name, "MPI_Test") || starts_with(name, "MPI_Iprobe") ||
            starts_with(name, "MPI_Improbe"));
}

bool sp_sounds_like_waiting(const char *name)
{
    static const char *const words[] = {"reduce", "barrier", "wait",     "recv",  "receive",
                                        "send",   "halo",    "exchange", "bcast", "broadcast",
                                        "gather", "scatter", "alltoall", "sync",  "communicat"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (sp_has_alike(name, words[i]))
            return true;
    return sp_starts_alike(name, "mpi", 3);
}

int64_t sp_rank_window(const struct sp_rank *rank)
{
    int64_t window = rank->end_ns - rank->start_ns - (rank->startup_ns > 0 ? rank->startup_ns : 0);
    window -= rank->off_ns;
    return rank->status != SP_RANK_MISSING && window > 0 ? window : 0;
}

bool sp_rank_calls_mpi(const struct sp_rank *rank)
{
    for (size_t i = 0; i < rank->lane_count; i++)
        for (size_t path = 0; path < rank->lanes[i].path_count; path++)
            if (is_waiting(rank->lanes[i].paths[path].region))
                return true;
    return false;
}

/* A call that never ended lasts until the rank was last heard from. */
static void measure_paths(struct sp_usage *usages, const struct sp_rank_lane *lane, int64_t end_ns)
{
    for (size_t i = 0; i < lane->path_count; i++) {
        const struct sp_path *path = &lane->paths[i];
        double total = (double)path->total_ns;
        if (path->open && end_ns > path->open_since_ns)
            total += (double)(end_ns - path->open_since_ns);
        usages[i] = (struct sp_usage){.calls = (double)path->calls + path->open,
                                      .total = total,
                                      .own = total,
                                      .longest = (double)path->max_ns};
        if (path->parent >= 0) {
            usages[path->parent].own -= total;
            usages[path->parent].polls += is_poll(path->region) ? usages[i].calls : 0;
        }
    }
}

void *sp_named_element(struct sp_intern *names, struct sp_buffer *elements, size_t size,
                       const char *name)
{
    int32_t number = sp_intern_add(names, name, strlen(name));
    if (number >= 0 && (size_t)number * size == elements->size)
        sp_buffer_extend(elements, size);
    elements->failed |= number < 0;
    return elements->failed ? NULL : elements->data + (size_t)number * size;
}

static void add_path(struct sp_rank_tally *tally, const struct sp_region_info *region,
                     const struct sp_usage *usage)
{
    double own = fmax(usage->own, 0);
    if (usage->calls == 0 || strcmp(region->name, SP_ROOT_REGION) == 0)
        return;
    if (tally->has_mpi ? is_waiting(region) || own < poll_ns * usage->polls
                       : sp_sounds_like_waiting(region->name)) {
        tally->times.waiting += own;
        tally->times.longest_wait = fmax(tally->times.longest_wait, usage->longest);
        if (tally->has_mpi) /* a name alone is a guess, which the other ranks' times may overrule */
            return;
    } else {
        tally->times.named += own;
        tally->times.polling += usage->polls > 0 ? own : 0;
    }
    struct sp_usage *sum =
        sp_named_element(&tally->names, &tally->usages, sizeof *sum, region->name);
    if (!sum)
        return;
    sum->calls += usage->calls;
    sum->total += usage->total;
    sum->own += own;
    sum->longest = fmax(sum->longest, usage->longest);
}

static void add_lane(struct sp_rank_tally *tally, const struct sp_rank_lane *lane, int64_t end_ns)
{
    struct sp_usage *usages = calloc(lane->path_count + 1, sizeof *usages);
    if (!usages) {
        tally->usages.failed = true;
        return;
    }
    measure_paths(usages, lane, end_ns);
    for (size_t i = 0; i < lane->path_count; i++) {
        const struct sp_path *path = &lane->paths[i];
        add_path(tally, path->region, &usages[i]);
        tally->times.polls_outside |= strcmp(path->region->name, SP_ROOT_REGION) == 0
                                          ? usages[i].polls > 0
                                          : path->parent < 0 && is_poll(path->region);
    }
    free(usages);
}

/* The region that the thread was in around the task, or NULL for none or the root. */
static const struct sp_region_info *host_of(const struct sp_rank_lane *lane, int32_t index)
{
    while (index >= 0 && (lane->paths[index].calls > 0 || lane->paths[index].open))
        index = lane->paths[index].parent;
    const struct sp_region_info *region = index < 0 ? NULL : lane->paths[index].region;
    return region && strcmp(region->name, SP_ROOT_REGION) != 0 ? region : NULL;
}

static void charge_host(struct sp_rank_tally *tally, const struct sp_region_info *host, double ran,
                        double awaited)
{
    struct sp_usage *usage = NULL;
    if (!host)
        tally->awaited_outside += awaited;
    else if (!tally->has_mpi && sp_sounds_like_waiting(host->name))
        tally->times.waiting = fmax(tally->times.waiting - ran, 0);
    else if ((usage = sp_named_element(&tally->names, &tally->usages, sizeof *usage, host->name))) {
        usage->lent += ran;
        usage->awaited += awaited;
    }
}

static bool is_await(const struct sp_path *path)
{
    return strcmp(path->region->name, SP_AWAIT_REGION) == 0;
}

/* Where awaits are hidden, an await path without calls marks the path that has them. */
static void add_task_lane(struct sp_rank_tally *tally, const struct sp_rank_lane *lane)
{
    bool *is_marked = calloc(lane->path_count + 1, sizeof *is_marked);
    tally->usages.failed |= !is_marked;
    for (size_t i = lane->path_count; is_marked && i-- > 0;) {
        const struct sp_path *path = &lane->paths[i];
        if (lane->hides_awaits && is_await(path) && path->parent >= 0)
            is_marked[path->parent] = true;
        if (path->calls == 0)
            continue;
        double own = (double)path->self_ns;
        double longest = (double)path->max_ns * own / fmax((double)path->total_ns, 1);
        bool is_running = !is_await(path) && !is_marked[i];
        struct sp_usage usage = {
            .calls = (double)path->calls, .total = own, .own = own, .longest = longest};
        if (is_running)
            add_path(tally, path->region, &usage);
        charge_host(tally, host_of(lane, (int32_t)i), is_running ? own : 0,
                    !is_running && lane->kind == SP_LANE_TASK ? own : 0);
    }
    free(is_marked);
}

/* A loop was idle no longer than its tasks awaited, or than its region has left. */
static void take_out_tasks(struct sp_rank_tally *tally)
{
    struct sp_rank_times *times = &tally->times;
    struct sp_usage *usages = (struct sp_usage *)tally->usages.data;
    for (size_t i = 0; i < tally->usages.size / sizeof *usages; i++) {
        double lent = fmin(usages[i].lent, usages[i].own);
        double idle = fmin(usages[i].awaited, usages[i].own - lent);
        usages[i].own -= lent + idle;
        times->named -= lent + idle;
        times->idle += idle;
    }
    double outside = times->window - times->waiting - times->named - times->idle;
    times->idle += fmin(tally->awaited_outside, fmax(outside, 0));
    times->waiting += times->idle;
    times->polling = fmin(times->polling, times->named);
}

struct sp_rank_tally sp_rank_tally_of(const struct sp_rank *rank, double run, bool has_mpi)
{
    double window = (double)sp_rank_window(rank);
    bool is_compared =
        window > 0 && (rank->status == SP_RANK_FINISHED || window >= survived_share * run);
    struct sp_rank_tally tally = {.has_mpi = has_mpi,
                                  .times = {.is_compared = is_compared,
                                            .window = window,
                                            .cpu = (double)rank->main_cpu_ns,
                                            .cpu_wait = (double)rank->cpu_wait_ns}};
    for (size_t i = 0; i < rank->lane_count && is_compared; i++)
        if (rank->lanes[i].kind == SP_LANE_MAIN)
            add_lane(&tally, &rank->lanes[i], rank->end_ns);
    for (size_t i = 0; i < rank->lane_count && is_compared; i++)
        if (sp_lane_is_of_tasks(&rank->lanes[i]) && rank->lanes[i].is_on_main_thread)
            add_task_lane(&tally, &rank->lanes[i]);
    take_out_tasks(&tally);
    return tally;
}

void sp_rank_tally_clear(struct sp_rank_tally *tally)
{
    sp_intern_clear(&tally->names);
    sp_buffer_clear(&tally->usages);
}

double sp_rank_useful(const struct sp_rank_times *times)
{
    return fmax(times->window - times->waiting, 0);
}

double sp_rank_outside(const struct sp_rank_times *times)
{
    return fmax(sp_rank_useful(times) - times->named, 0);
}

static double polling(const struct sp_rank_times *times)
{
    return times->polling + (times->polls_outside ? sp_rank_outside(times) : 0);
}

/* A nap is what a rank has more of than the rank that polls least, as far as it has less other work
 * than the rank with the most, and slept. */
void sp_charge_naps(struct sp_rank_times *ranks, size_t count)
{
    struct sp_rank_times *end = ranks + count;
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
