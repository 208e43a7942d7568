/* The placement plugin: decides whether there is anything to divide, binds, and reports. */
#include <hwloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/install.h"
#include "runtime/placement/affinity.h"
#include "runtime/placement/plan.h"
#include "runtime/placement/sharing.h"
#include "runtime/plugins/placement.h"

#define SAY(text, ...) snprintf(text, sizeof(text), __VA_ARGS__)

struct pinning {
    enum sp_pin_mode mode;
    const struct sp_job *job;
    bool stays_unbound; /* by the choice of the user */
    int threads;        /* 0 if unknown */
    hwloc_bitmap_t allowed;
    hwloc_topology_t topology; /* NULL until it is needed */
    bool is_simulated;         /* the topology is another machine's, so nothing is bound */
    struct sp_sharing sharing;
    struct sp_plan plan;
    struct sp_placement *result;
};

/* A second call divides what the first one was given, not what it took. */
static struct {
    hwloc_bitmap_t given, taken;
    struct sp_sharing sharing;
} earlier;

static const char *plural(int count)
{
    return count == 1 ? "" : "s";
}

/* Only cores, NUMA nodes and sockets matter, and finding the rest takes most of the time. The x86
 * component would also move this thread to every CPU in turn. */
static void slim_discovery(hwloc_topology_t topology)
{
    hwloc_topology_set_cache_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
#if HWLOC_API_VERSION >= 0x20100
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
#endif
#if HWLOC_API_VERSION >= 0x20800
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_NO_DISTANCES |
                                           HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS |
                                           HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS);
#endif
}

static int load_topology(struct pinning *self, struct sp_error *error)
{
    if (self->topology)
        return 0;
    /* An application's own hwloc receives our calls. */
    unsigned major = hwloc_get_api_version() >> 16;
    if (major != HWLOC_API_VERSION >> 16)
        return sp_fail(error, "this process has loaded hwloc %u, and hwloc %d is needed", major,
                       HWLOC_API_VERSION >> 16);
    if (hwloc_topology_init(&self->topology) < 0)
        return sp_fail(error, "cannot start hwloc: %m");
    slim_discovery(self->topology);
    if (hwloc_topology_load(self->topology) < 0)
        return sp_fail(error, "hwloc cannot read the node's topology: %m");
    return 0;
}

/* A saved topology with this machine's CPUs is taken for this machine's. */
static int check_for_simulation(struct pinning *self, struct sp_error *error)
{
    if (!getenv("HWLOC_SYNTHETIC") && !getenv("HWLOC_XMLFILE"))
        return 0;
    if (load_topology(self, error) < 0)
        return -1;
    /* The one set has the offline CPUs too; the other lacks those outside the saver's cgroup. */
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    self->is_simulated =
        !hwloc_topology_is_thissystem(self->topology) &&
        hwloc_bitmap_weight(hwloc_topology_get_complete_cpuset(self->topology)) != online &&
        hwloc_bitmap_weight(hwloc_topology_get_topology_cpuset(self->topology)) != online;
    if (self->is_simulated) {
        hwloc_bitmap_copy(self->allowed, hwloc_topology_get_allowed_cpuset(self->topology));
        self->sharing = (struct sp_sharing){true, self->job->local_rank, self->job->local_size,
                                            .fewest_before = INT_MAX};
    }
    return 0;
}

static int find_allowed(struct pinning *self, struct sp_error *error)
{
    if (!self->allowed || !self->plan.cpus || sp_affinity_get(getpid(), self->allowed) < 0)
        return sp_fail(error, "cannot read this process's CPUs: %m");
    if (check_for_simulation(self, error) < 0)
        return -1;
    if (self->is_simulated)
        return 0;
    if (self->mode != SP_PIN_NONE && earlier.given && earlier.taken &&
        hwloc_bitmap_isequal(self->allowed, earlier.taken)) {
        hwloc_bitmap_copy(self->allowed, earlier.given);
        self->sharing = earlier.sharing;
    } else {
        self->sharing = sp_sharing_find(self->job, self->allowed);
    }
    return 0;
}

/* NULL if the CPUs are to be divided. */
static const char *reason_to_keep(const struct pinning *self)
{
    if (self->mode == SP_PIN_NONE)
        return "left alone, as asked";
    if (self->mode == SP_PIN_AUTO && self->job->local_size == 1)
        return "left alone: the only rank on its node";
    if (self->mode == SP_PIN_AUTO && self->sharing.is_binding)
        return "kept the binding it was started with";
    if (self->mode == SP_PIN_AUTO && self->stays_unbound)
        return "left alone: srun or mpirun was told not to bind";
    if (!self->sharing.is_known)
        return "kept the binding it was started with: cannot tell which ranks share it";
    return NULL;
}

static int divide(struct pinning *self, struct sp_error *error)
{
    static const char *const units[] = {[SP_PIN_AUTO] = "cores",
                                        [SP_PIN_CORES] = "cores",
                                        [SP_PIN_NUMA] = "NUMA nodes",
                                        [SP_PIN_SOCKETS] = "sockets"};
    int ranks = self->sharing.rank_count;
    struct sp_plan_request request = {self->mode, self->sharing.rank, ranks, self->threads};
    if (load_topology(self, error) < 0)
        return -1;
    if (sp_plan_make(self->topology, self->allowed, &request, &self->plan) < 0)
        return sp_fail(error, "cannot divide the CPUs: %m");
    int cores = self->plan.core_count;
    SAY(self->result->action, "%s%s: %d rank%s on %d core%s",
        self->plan.left_alone ? "left alone, oversubscribed" : "pinned to ",
        self->plan.left_alone ? "" : units[self->mode], ranks, plural(ranks), cores, plural(cores));
    return 0;
}

static int decide(struct pinning *self, struct sp_error *error)
{
    const char *reason = reason_to_keep(self);
    if (!reason)
        return divide(self, error);
    SAY(self->result->action, "%s", reason);
    self->plan.exclusive = self->sharing.is_known && self->sharing.rank_count == 1;
    return hwloc_bitmap_copy(self->plan.cpus, self->allowed) < 0 ? sp_fail(error, "%m") : 0;
}

/* Threads keep their own bindings, such as OpenMP's, unless the process's CPUs change. */
static int apply(struct pinning *self, struct sp_error *error)
{
    hwloc_bitmap_t current = hwloc_bitmap_alloc();
    bool is_in_place = current && sp_affinity_get(getpid(), current) == 0 &&
                       hwloc_bitmap_isequal(current, self->plan.cpus);
    hwloc_bitmap_free(current);
    if (self->is_simulated || is_in_place)
        return 0;
    if (sp_affinity_set(self->plan.cpus) < 0)
        return sp_fail(error, "cannot bind to CPUs: %m");
    hwloc_bitmap_free(earlier.given);
    hwloc_bitmap_free(earlier.taken);
    earlier.given = hwloc_bitmap_dup(self->allowed);
    earlier.taken = hwloc_bitmap_dup(self->plan.cpus);
    earlier.sharing = self->sharing;
    return 0;
}

/* Of the ranks with too few CPUs, the node's first one speaks. */
static bool word_warning(const struct pinning *self)
{
    struct sp_placement *result = self->result;
    const struct sp_sharing *sharing = &self->sharing;
    int ranks = sharing->rank_count;
    int shared = hwloc_bitmap_weight(self->allowed);
    int own = hwloc_bitmap_weight(self->plan.cpus);
    bool is_forced = self->mode != SP_PIN_AUTO && self->mode != SP_PIN_NONE;
    if (self->threads > own) {
        SAY(result->warning, "OMP_NUM_THREADS asks for %d threads, but rank %d has %d CPU%s%s",
            self->threads, self->job->rank, own, plural(own),
            sharing->is_binding ? "; see srun -c, or mpirun --map-by slot:PE=N" : "");
        return sharing->rank == 0 && sharing->fewest_before >= self->threads;
    }
    if (self->threads > 1 && (long long)ranks * self->threads > shared)
        SAY(result->warning, "OMP_NUM_THREADS asks for %d threads, but %d ranks share %d CPUs",
            self->threads, ranks, shared);
    else if (is_forced && !sharing->is_known)
        SAY(result->warning, "rank %d %s", self->job->rank, result->action);
    else if (self->mode == SP_PIN_CORES && ranks > self->plan.core_count)
        SAY(result->warning, "%d ranks are pinned to %d core%s", ranks, self->plan.core_count,
            plural(self->plan.core_count));
    return result->warning[0] && self->job->local_rank == 0;
}

static void report(const struct pinning *self, const struct sp_pin_request *request)
{
    struct sp_placement *result = self->result;
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    if (word_warning(self) && !request->is_trial)
        sp_warn("on %s: %s", host, result->warning);
    if (self->is_simulated) {
        size_t length = strlen(result->action);
        snprintf(result->action + length, sizeof result->action - length,
                 "; not applied, as the topology is simulated");
    }
    if (request->show && !request->is_trial) {
        char cpus[SP_CPU_LIST_SIZE];
        hwloc_bitmap_list_snprintf(cpus, sizeof cpus, self->plan.cpus);
        sp_warn("rank %d on %s: CPUs %s (%s)", self->job->rank, host, cpus, result->action);
    }
    result->exclusive = self->is_simulated ? self->job->local_size == 1 : self->plan.exclusive;
}

static int pin(const struct sp_pin_request *request, struct sp_placement *placement,
               struct sp_error *error)
{
    struct pinning self = {.mode = request->mode,
                           .job = request->job,
                           .stays_unbound = !request->for_likwid && sp_sharing_is_declined(),
                           .threads = sp_plan_parse_threads(getenv("OMP_NUM_THREADS")),
                           .allowed = hwloc_bitmap_alloc(),
                           .plan.cpus = hwloc_bitmap_alloc(),
                           .result = placement};
    memset(placement, 0, sizeof *placement);
    bool is_done =
        find_allowed(&self, error) == 0 && decide(&self, error) == 0 && apply(&self, error) == 0;
    if (is_done)
        report(&self, request);
    sp_process_cpus(placement->cpus);
    if (self.topology)
        hwloc_topology_destroy(self.topology);
    hwloc_bitmap_free(self.allowed);
    hwloc_bitmap_free(self.plan.cpus);
    return is_done ? 0 : -1;
}

static bool confirm_exclusive(const struct sp_job *job)
{
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    bool is_alone = cpus && sp_affinity_get(getpid(), cpus) == 0 && !sp_sharing_persists(job, cpus);
    hwloc_bitmap_free(cpus);
    return is_alone;
}

SP_PLUGIN(struct sp_placement_plugin) = {
    .pin = pin,
    .is_binding_declined = sp_sharing_is_declined,
    .confirm_exclusive = confirm_exclusive,
};
