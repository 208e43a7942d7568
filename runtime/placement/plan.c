#include "runtime/placement/plan.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* What a rank should not straddle, the costliest first. */
enum level { SOCKET, NUMA, LEVEL_COUNT };

struct core {
    hwloc_obj_t object;
    int width; /* its allowed CPUs */
    hwloc_obj_t domain[LEVEL_COUNT];
};

/* Neighbouring cores. */
struct span {
    int first, count;
};

/* The cores of one domain, and how many ranks they are to hold. */
struct group {
    struct span cores;
    int rank_count;
};

struct division {
    struct core *cores; /* in the topology's order */
    int core_count;
    int need;     /* cores of each rank */
    bool is_lean; /* a rank takes no more than it needs */
    struct group *groups[LEVEL_COUNT];
};

static hwloc_obj_t numa_domain(hwloc_obj_t object)
{
    while (object->parent && object->memory_arity == 0)
        object = object->parent;
    return object;
}

static int list_cores(hwloc_topology_t topology, hwloc_const_bitmap_t allowed, struct core *cores)
{
    int count = 0;
    for (hwloc_obj_t cpu = NULL; (cpu = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_PU, cpu));) {
        if (!hwloc_bitmap_isset(allowed, cpu->os_index))
            continue;
        hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_CORE, cpu);
        hwloc_obj_t socket = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_PACKAGE, cpu);
        core = core ? core : cpu;
        if (count == 0 || cores[count - 1].object != core)
            cores[count++] = (struct core){core, 0, {[SOCKET] = socket, [NUMA] = numa_domain(cpu)}};
        cores[count - 1].width++;
    }
    return count;
}

/* A core for each thread if there are enough, else a hardware thread. 0 if there is no room. */
static int cores_needed(const struct division *division, const struct sp_plan_request *request)
{
    int available = division->core_count / request->rank_count;
    int threads = request->threads > 0 ? request->threads : 1;
    if (threads <= available)
        return threads;
    int width = division->cores[0].width;
    for (int i = 1; i < division->core_count; i++)
        if (division->cores[i].width < width)
            width = division->cores[i].width;
    int need = (threads - 1) / width + 1;
    return need <= available ? need : 0;
}

/* With more ranks than cores, neighbouring ranks share a core. */
static void divide_evenly(struct span cores, struct span *shares, int rank_count)
{
    for (int rank = 0; rank < rank_count; rank++) {
        int first = (int)((long long)cores.count * rank / rank_count);
        int end = (int)((long long)cores.count * (rank + 1) / rank_count);
        shares[rank] = (struct span){cores.first + first, end > first ? end - first : 1};
    }
}

static int list_groups(const struct division *division, struct span cores, enum level level)
{
    struct group *groups = division->groups[level];
    int count = 0;
    for (int i = cores.first; i < cores.first + cores.count; i++) {
        if (count == 0 || division->cores[i].domain[level] != division->cores[i - 1].domain[level])
            groups[count++] = (struct group){.cores.first = i};
        groups[count - 1].cores.count++;
    }
    return count;
}

/* Puts each rank where its share is the largest. Returns the cores of the smallest share. */
static int deal_ranks(struct group *groups, int group_count, int rank_count)
{
    struct group *best = groups;
    for (int rank = 0; rank < rank_count; rank++) {
        best = groups;
        for (struct group *group = groups + 1; group < groups + group_count; group++)
            if ((long long)group->cores.count * (best->rank_count + 1) >
                (long long)best->cores.count * (group->rank_count + 1))
                best = group;
        best->rank_count++;
    }
    return best->rank_count > 0 ? best->cores.count / best->rank_count : 0;
}

/* Staying inside a domain is worth up to a third of a rank's cores, but none that it needs. */
static bool is_enough(const struct division *division, int smallest, int even_share)
{
    return smallest >= division->need && (division->is_lean || 3 * smallest >= 2 * even_share);
}

/* Deals the ranks to the level's domains and returns their number, or 0 if ranks must straddle. */
static int align(const struct division *division, struct span cores, enum level level,
                 int rank_count)
{
    if (rank_count == 1 && !division->is_lean)
        return 0;
    int group_count = list_groups(division, cores, level);
    int smallest = deal_ranks(division->groups[level], group_count, rank_count);
    return is_enough(division, smallest, cores.count / rank_count) ? group_count : 0;
}

static void divide_socket(const struct division *division, struct span cores, struct span *shares,
                          int rank_count)
{
    int count = rank_count > 0 ? align(division, cores, NUMA, rank_count) : 0;
    if (count == 0)
        divide_evenly(cores, shares, rank_count);
    for (const struct group *numa = division->groups[NUMA]; count-- > 0; numa++) {
        divide_evenly(numa->cores, shares, numa->rank_count);
        shares += numa->rank_count;
    }
}

static void divide_node(const struct division *division, struct span *shares, int rank_count)
{
    struct span cores = {0, division->core_count};
    int count = align(division, cores, SOCKET, rank_count);
    if (count == 0)
        divide_evenly(cores, shares, rank_count);
    for (const struct group *socket = division->groups[SOCKET]; count-- > 0; socket++) {
        divide_socket(division, socket->cores, shares, socket->rank_count);
        shares += socket->rank_count;
    }
}

static struct span widen(const struct division *division, struct span share, enum level level)
{
    const struct core *cores = division->cores;
    int first = share.first;
    int last = share.first + share.count - 1;
    while (first > 0 && cores[first - 1].domain[level] == cores[first].domain[level])
        first--;
    while (last + 1 < division->core_count &&
           cores[last + 1].domain[level] == cores[last].domain[level])
        last++;
    return (struct span){first, last - first + 1};
}

/* Returns false if the ranks are to be left alone. */
static bool divide(struct division *division, const struct sp_plan_request *request,
                   struct span *shares)
{
    enum sp_pin_mode mode = request->mode;
    bool widens = mode == SP_PIN_NUMA || mode == SP_PIN_SOCKETS;
    int need = cores_needed(division, request);
    if (need == 0 && mode == SP_PIN_AUTO)
        return false;
    division->need = need > 0 ? need : 1;
    division->is_lean = need > 0 && (widens || (mode == SP_PIN_CORES && request->threads > 0));
    divide_node(division, shares, request->rank_count);
    for (int rank = 0; rank < request->rank_count; rank++) {
        if (division->is_lean)
            shares[rank].count = need;
        if (widens)
            shares[rank] = widen(division, shares[rank], mode == SP_PIN_NUMA ? NUMA : SOCKET);
    }
    return true;
}

static bool is_exclusive(const struct span *shares, const struct sp_plan_request *request)
{
    struct span own = shares[request->rank];
    for (int rank = 0; rank < request->rank_count; rank++)
        if (rank != request->rank && shares[rank].first < own.first + own.count &&
            own.first < shares[rank].first + shares[rank].count)
            return false;
    return true;
}

static int take_share(struct division *division, hwloc_const_bitmap_t allowed,
                      const struct sp_plan_request *request, struct span *shares,
                      struct sp_plan *plan)
{
    if (division->core_count == 0) {
        errno = ENODEV;
        return -1;
    }
    plan->core_count = division->core_count;
    plan->left_alone = !divide(division, request, shares);
    if (plan->left_alone) {
        plan->exclusive = request->rank_count == 1;
        return hwloc_bitmap_copy(plan->cpus, allowed);
    }
    plan->exclusive = is_exclusive(shares, request);
    struct span own = shares[request->rank];
    hwloc_bitmap_zero(plan->cpus);
    for (int i = own.first; i < own.first + own.count; i++)
        if (hwloc_bitmap_or(plan->cpus, plan->cpus, division->cores[i].object->cpuset) < 0)
            return -1;
    return hwloc_bitmap_and(plan->cpus, plan->cpus, allowed);
}

int sp_plan_make(hwloc_topology_t topology, hwloc_const_bitmap_t allowed,
                 const struct sp_plan_request *request, struct sp_plan *plan)
{
    size_t cpu_count = (size_t)hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU);
    struct core *cores = calloc(cpu_count, sizeof *cores);
    struct group *groups = calloc(LEVEL_COUNT * cpu_count, sizeof *groups);
    struct span *shares = calloc((size_t)request->rank_count, sizeof *shares);
    int result = -1;
    if (cores && groups && shares) {
        struct division division = {.cores = cores,
                                    .core_count = list_cores(topology, allowed, cores),
                                    .groups = {[SOCKET] = groups, [NUMA] = groups + cpu_count}};
        result = take_share(&division, allowed, request, shares, plan);
    }
    free(cores);
    free(groups);
    free(shares);
    return result;
}

int sp_plan_parse_threads(const char *omp_num_threads)
{
    enum { MAX_THREADS = 1 << 20 };
    static const char blanks[] = " \t\r\n";
    long long threads = 1;
    for (const char *text = omp_num_threads; text; text++) {
        char *end;
        long level = strtol(text, &end, 10);
        if (level < 1)
            return 0;
        threads *= level < MAX_THREADS ? level : MAX_THREADS;
        threads = threads < MAX_THREADS ? threads : MAX_THREADS;
        text = end + strspn(end, blanks);
        if (*text != ',')
            return *text ? 0 : (int)threads;
    }
    return 0;
}
