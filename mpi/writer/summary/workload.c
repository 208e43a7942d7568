/* python/scope_profiler/analysis/times.py has the same limits and names. */
#include "mpi/writer/summary/workload.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "mpi/writer/summary/roles.h"

static const double notable_share = 0.05;
static const double notable_ns = 20e6;
static const double survived_share = 0.8;
static const double poll_ns = 5000;

/* One rank's calls of a path, or of a region. */
struct usage {
    double calls, total, own, longest;
    double polls;         /* calls directly inside it that test for a message */
    double lent, awaited; /* of a region: how long tasks directly inside it ran, and awaited */
};

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool is_mpi(const struct sp_region_info *region)
{
    for (const char *tag = region->tags; *tag; tag += *tag == ',') {
        size_t length = strcspn(tag, ",");
        if (length == 3 && starts_with(tag, "mpi"))
            return true;
        tag += length;
    }
    return false;
}

static bool is_poll(const struct sp_region_info *region)
{
    const char *name = region->name;
    return is_mpi(region) && (starts_with(name, "MPI_Test") || starts_with(name, "MPI_Iprobe") ||
                              starts_with(name, "MPI_Improbe"));
}

static bool sounds_like_waiting(const char *name)
{
    static const char *const words[] = {"reduce", "barrier", "wait",     "recv",  "receive",
                                        "send",   "halo",    "exchange", "bcast", "broadcast",
                                        "gather", "scatter", "alltoall", "sync",  "communicat"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (strcasestr(name, words[i]))
            return true;
    return strncasecmp(name, "mpi", 3) == 0;
}

static int64_t window_of(const struct sp_rank *rank)
{
    int64_t window = rank->end_ns - rank->start_ns - (rank->startup_ns > 0 ? rank->startup_ns : 0);
    window -= rank->off_ns;
    return rank->status != SP_RANK_MISSING && window > 0 ? window : 0;
}

static bool calls_mpi(const struct sp_rank *rank)
{
    for (size_t i = 0; i < rank->lane_count; i++)
        for (size_t path = 0; path < rank->lanes[i].path_count; path++)
            if (is_mpi(rank->lanes[i].paths[path].region))
                return true;
    return false;
}

/* A call that never ended lasts until the rank was last heard from. */
static void measure_paths(struct usage *usages, const struct sp_rank_lane *lane, int64_t end_ns)
{
    for (size_t i = 0; i < lane->path_count; i++) {
        const struct sp_path *path = &lane->paths[i];
        double total = (double)path->total_ns;
        if (path->open && end_ns > path->open_since_ns)
            total += (double)(end_ns - path->open_since_ns);
        usages[i] = (struct usage){.calls = (double)path->calls + path->open,
                                   .total = total,
                                   .own = total,
                                   .longest = (double)path->max_ns};
        if (path->parent >= 0) {
            usages[path->parent].own -= total;
            usages[path->parent].polls += is_poll(path->region) ? usages[i].calls : 0;
        }
    }
}

/* Returns the element with this name's number, zeroed if the name is new; or NULL. */
static void *element(struct sp_intern *names, struct sp_buffer *elements, size_t size,
                     const char *name)
{
    int32_t number = sp_intern_add(names, name, strlen(name));
    if (number >= 0 && (size_t)number * size == elements->size)
        sp_buffer_extend(elements, size);
    elements->failed |= number < 0;
    return elements->failed ? NULL : elements->data + (size_t)number * size;
}

/* One rank's regions. */
struct tally {
    struct sp_rank_times load;
    struct sp_intern names;
    struct sp_buffer usages;
    double awaited_outside; /* by tasks that ran inside no region but the root */
};

static void add_path(struct tally *tally, const struct sp_region_info *region,
                     const struct usage *usage, bool has_mpi)
{
    double own = fmax(usage->own, 0);
    if (usage->calls == 0 || strcmp(region->name, SP_ROOT_REGION) == 0)
        return;
    if (has_mpi ? is_mpi(region) || own < poll_ns * usage->polls
                : sounds_like_waiting(region->name)) {
        tally->load.waiting += own;
        tally->load.longest_wait = fmax(tally->load.longest_wait, usage->longest);
        if (has_mpi) /* a name alone is a guess, which the other ranks' times may overrule */
            return;
    } else {
        tally->load.named += own;
        tally->load.polling += usage->polls > 0 ? own : 0;
    }
    struct usage *sum = element(&tally->names, &tally->usages, sizeof *sum, region->name);
    if (sum)
        *sum = (struct usage){sum->calls + usage->calls,
                              sum->total + usage->total,
                              sum->own + own,
                              fmax(sum->longest, usage->longest),
                              0,
                              sum->lent,
                              sum->awaited};
}

static void add_lane(struct sp_workload *workload, struct tally *tally,
                     const struct sp_rank_lane *lane, int64_t end_ns)
{
    struct usage *usages = calloc(lane->path_count + 1, sizeof *usages);
    if (!usages) {
        workload->failed = true;
        return;
    }
    measure_paths(usages, lane, end_ns);
    for (size_t i = 0; i < lane->path_count; i++) {
        const struct sp_path *path = &lane->paths[i];
        add_path(tally, path->region, &usages[i], workload->has_mpi);
        tally->load.polls_outside |= strcmp(path->region->name, SP_ROOT_REGION) == 0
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

static void charge_host(struct tally *tally, const struct sp_region_info *host, double ran,
                        double awaited, bool has_mpi)
{
    struct usage *usage = NULL;
    if (!host)
        tally->awaited_outside += awaited;
    else if (!has_mpi && sounds_like_waiting(host->name))
        tally->load.waiting = fmax(tally->load.waiting - ran, 0);
    else if ((usage = element(&tally->names, &tally->usages, sizeof *usage, host->name))) {
        usage->lent += ran;
        usage->awaited += awaited;
    }
}

static bool is_await(const struct sp_path *path)
{
    return strcmp(path->region->name, SP_AWAIT_REGION) == 0;
}

/* Where awaits are hidden, an await path without calls marks the path that has them. */
static void add_task_lane(struct tally *tally, const struct sp_rank_lane *lane, bool has_mpi)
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
        struct usage usage = {
            .calls = (double)path->calls, .total = own, .own = own, .longest = longest};
        if (is_running)
            add_path(tally, path->region, &usage, has_mpi);
        charge_host(tally, host_of(lane, (int32_t)i), is_running ? own : 0,
                    !is_running && lane->kind == SP_LANE_TASK ? own : 0, has_mpi);
    }
    free(is_marked);
}

/* A loop was idle no longer than its tasks awaited, or than its region has left. */
static void take_out_tasks(struct tally *tally)
{
    struct sp_rank_times *load = &tally->load;
    struct usage *usages = (struct usage *)tally->usages.data;
    for (size_t i = 0; i < tally->usages.size / sizeof *usages; i++) {
        double lent = fmin(usages[i].lent, usages[i].own);
        double idle = fmin(usages[i].awaited, usages[i].own - lent);
        usages[i].own -= lent + idle;
        load->named -= lent + idle;
        load->idle += idle;
    }
    double outside = load->window - load->waiting - load->named - load->idle;
    load->idle += fmin(tally->awaited_outside, fmax(outside, 0));
    load->waiting += load->idle;
    load->polling = fmin(load->polling, load->named);
}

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

/* Adds ranks that come after those that `load` has. */
static void add_times(struct sp_region_times *load, const struct sp_region_times *later)
{
    bool is_slower = load->ranks == 0 || later->top[0].time > load->top[0].time;
    const struct sp_region_times *quick =
        load->ranks == 0 || later->least < load->least ? later : load;
    struct sp_region_times sum = is_slower ? *later : *load;
    sum.sum = load->sum + later->sum;
    sum.least = quick->least;
    sum.quickest = quick->quickest;
    sum.ranks = load->ranks + later->ranks;
    for (int i = 0, j = 0; i + j < SP_TOP_RANKS && i + j < sum.ranks;) {
        struct sp_top_rank *next = &sum.top[i + j];
        if (i == load->ranks || (j < later->ranks && later->top[j].time > load->top[i].time))
            *next = later->top[j++];
        else
            *next = load->top[i++];
    }
    *load = sum;
}

static void add_region(struct sp_workload *workload, const char *name,
                       const struct sp_region_times *later)
{
    struct sp_region_times *load =
        element(&workload->names, &workload->regions, sizeof *load, name);
    if (load)
        add_times(load, later);
    workload->failed |= !load;
}

static void add_rank(struct sp_workload *workload, const struct sp_rank *rank)
{
    struct tally tally = {.load = {.window = (double)window_of(rank),
                                   .cpu = (double)rank->main_cpu_ns,
                                   .cpu_wait = (double)rank->cpu_wait_ns}};
    tally.load.is_compared =
        tally.load.window > 0 &&
        (rank->status == SP_RANK_FINISHED || tally.load.window >= survived_share * workload->run);
    for (size_t i = 0; i < rank->lane_count && tally.load.is_compared; i++)
        if (rank->lanes[i].kind == SP_LANE_MAIN)
            add_lane(workload, &tally, &rank->lanes[i], rank->end_ns);
    for (size_t i = 0; i < rank->lane_count && tally.load.is_compared; i++)
        if (sp_lane_is_of_tasks(&rank->lanes[i]) && rank->lanes[i].is_on_main_thread)
            add_task_lane(&tally, &rank->lanes[i], workload->has_mpi);
    take_out_tasks(&tally);
    workload->failed |= tally.usages.failed;
    int32_t count = rank->rank == workload->manager ? 0 : (int32_t)tally.names.count;
    for (int32_t i = 0; i < count && !workload->failed; i++) {
        const char *name = sp_intern_key(&tally.names, i, NULL);
        const struct usage *usage = (const struct usage *)tally.usages.data + i;
        double own = usage->own;
        double usual = (usage->total - usage->longest) / fmax(usage->calls - 1, 1);
        double spike = fmax(fmin(usage->longest - usual, own), 0);
        struct sp_region_times times = times_of_rank(rank->rank, own, usage->calls, spike);
        times.is_named_like_waiting = !workload->has_mpi && sounds_like_waiting(name);
        add_region(workload, name, &times);
    }
    sp_buffer_put(&workload->ranks, &tally.load, sizeof tally.load);
    sp_intern_clear(&tally.names);
    sp_buffer_clear(&tally.usages);
}

static void merge(struct sp_workload *workload, const struct sp_buffer *message)
{
    const char *cursor = message->data;
    size_t size = (size_t)sp_take_number(&cursor);
    sp_buffer_put(&workload->ranks, cursor, size);
    for (cursor += size; cursor < message->data + message->size;) {
        struct sp_region_times load;
        sp_take(&cursor, &load, sizeof load);
        add_region(workload, sp_take_text(&cursor), &load);
    }
}

static void send_to_parent(const struct sp_workload *workload, struct sp_team *team)
{
    const struct sp_region_times *loads = (const struct sp_region_times *)workload->regions.data;
    struct sp_buffer message = {.failed = workload->failed};
    sp_buffer_put_number(&message, (int64_t)workload->ranks.size);
    sp_buffer_put(&message, sp_buffer_text(&workload->ranks), workload->ranks.size);
    for (int32_t i = 0; i < (int32_t)workload->names.count && !message.failed; i++) {
        sp_buffer_put(&message, &loads[i], sizeof *loads);
        sp_buffer_put_text(&message, sp_intern_key(&workload->names, i, NULL));
    }
    sp_team_send(team, sp_team_parent(team), &message);
    sp_buffer_clear(&message);
}

static void agree_on_run(struct sp_workload *workload, struct sp_team *team,
                         const struct sp_share *share)
{
    enum { RUN, HAS_MPI, FACTS };
    int64_t facts[FACTS] = {0};
    for (size_t i = 0; i < share->part_count; i++) {
        int64_t window = window_of(share->parts[i].rank);
        facts[RUN] = window > facts[RUN] ? window : facts[RUN];
        facts[HAS_MPI] = facts[HAS_MPI] || calls_mpi(share->parts[i].rank);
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

static void gather(struct sp_workload *workload, struct sp_team *team, const struct sp_share *share,
                   int manager)
{
    workload->manager = manager;
    agree_on_run(workload, team, share);
    for (size_t i = 0; i < share->part_count; i++)
        add_rank(workload, share->parts[i].rank);
    int children[SP_TEAM_MAX_CHILDREN];
    int count = sp_team_children(team, children);
    for (int i = 0; i < count; i++) {
        struct sp_buffer message = {0};
        sp_team_receive(team, children[i], &message);
        workload->failed |= message.failed;
        if (!workload->failed)
            merge(workload, &message);
        sp_buffer_clear(&message);
    }
    workload->failed |= workload->ranks.failed;
    if (team->member != 0) {
        send_to_parent(workload, team);
    } else if (!workload->failed && workload->ranks.size > 0) {
        sp_roles_charge_naps(workload);
        compare_outside(workload);
    }
}

/* Sums over the ranks cannot be taken apart, so those without a manager are gathered anew. */
void sp_workload_reduce(struct sp_workload *workload, struct sp_team *team,
                        const struct sp_share *share)
{
    gather(workload, team, share, -1);
    int64_t manager = team->member == 0 && !workload->failed ? sp_roles_find_manager(workload) : -1;
    sp_team_combine(team, SP_TEAM_MAX, &manager, 1);
    if (manager >= 0) {
        sp_workload_clear(workload);
        gather(workload, team, share, (int)manager);
    }
}

double sp_rank_useful(const struct sp_rank_times *times)
{
    return fmax(times->window - times->waiting, 0);
}

double sp_rank_outside(const struct sp_rank_times *times)
{
    return fmax(sp_rank_useful(times) - times->named, 0);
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
