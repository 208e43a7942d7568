#include "counters/likwid/machine.h"

#include <likwid.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>
#ifdef __x86_64__
#include <x86intrin.h>
#endif

#include "counters/likwid/perf.h"

int sp_likwid_describe(struct sp_machine *machine, struct sp_error *error)
{
    setenv("LIKWID_NO_ACCESS", "1", 1); /* or it exits where no access daemon is installed */
    init_configuration();
    Configuration_t configuration = get_configuration();
    if (configuration && configuration->groupPath)
        snprintf(machine->groups.root, PATH_MAX, "%s", configuration->groupPath);
    if (!configuration || topology_init() != 0)
        return sp_fail(error, "cannot read this node's topology");
    CpuInfo_t cpu = get_cpuInfo();
    if (!cpu->short_name || strcmp(cpu->short_name, "unknown") == 0)
        return sp_fail(error, "does not know this CPU (family %u, model %u)", cpu->family,
                       cpu->model);
    snprintf(machine->groups.architecture, sizeof machine->groups.architecture, "%s",
             cpu->short_name);
    CpuTopology_t topology = get_cpuTopology();
    for (uint32_t i = 0; i < topology->numHWThreads; i++)
        if (topology->threadPool[i].apicId < SP_MAX_CPUS)
            machine->socket_of_cpu[topology->threadPool[i].apicId] =
                (short)topology->threadPool[i].packageId;
    return 0;
}

bool sp_likwid_has_accepted(int set, int event)
{
    return set >= 0 && !isnan(perfmon_getResult(set, event, 0));
}

/* After an exec or a kill, the rank's last helper may still be clearing the registers. A name in
 * the abstract socket namespace is a lock that leaves no file and dies with its holder. */
static int outwait_last_helper(const struct sp_setup *setup, struct sp_error *error)
{
    enum { PAUSE_MS = 5, LIMIT_MS = 3000 };
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "scope-%s", setup->rank_name);
    int lock = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (lock < 0)
        return sp_fail(error, "cannot lock the counters: %m");
    for (int waited = 0; waited < LIMIT_MS; waited += PAUSE_MS) {
        if (bind(lock, (struct sockaddr *)&name, sizeof name) == 0)
            return 0;
        sp_sleep_ms(PAUSE_MS);
    }
    close(lock);
    return sp_fail(error, "another process of this rank holds the counters");
}

static int prepare_access(struct sp_setup *setup, struct sp_error *error)
{
    if (sp_likwid_uses_perf())
        return setup->access == SP_LIKWID_DEFAULT
                   ? sp_likwid_perf_prepare(setup, error)
                   : sp_fail(error, "built for perf_event, so --likwid-access does not apply");
    if (setup->access != SP_LIKWID_DEFAULT)
        HPMmode(setup->access == SP_LIKWID_DIRECT ? ACCESSMODE_DIRECT : ACCESSMODE_DAEMON);
    Configuration_t configuration = get_configuration();
    if (configuration->daemonMode == ACCESSMODE_DAEMON && !configuration->daemonPath &&
        setup->access == SP_LIKWID_DEFAULT)
        HPMmode(ACCESSMODE_DIRECT);
    return 0;
}

int sp_likwid_connect(struct sp_setup *setup, const int *cpus, int cpu_count,
                      struct sp_error *error)
{
    CpuTopology_t topology = get_cpuTopology();
    if (setup->needs_smt_off && topology->numThreadsPerCore > 1)
        return sp_fail(error, "this group needs SMT switched off");
    if (cpu_count == 0 || cpus[cpu_count - 1] >= (int)topology->numHWThreads)
        return sp_fail(error, "its topology lacks this rank's CPUs");
    if (prepare_access(setup, error) < 0 || outwait_last_helper(setup, error) < 0)
        return -1;
    if (perfmon_init(cpu_count, cpus) == 0)
        return 0;
    if (sp_likwid_uses_perf())
        return sp_fail(error, "no access to perf_event");
    bool is_direct = get_configuration()->daemonMode == ACCESSMODE_DIRECT;
    return sp_fail(error, "no access to the CPU's counters %s",
                   is_direct ? "through /dev/cpu/*/msr" : "through likwid-accessD");
}

#ifdef __x86_64__
struct instant {
    uint64_t cycles;
    double seconds;
};

/* The tightest of a few tries, since any one may be interrupted. */
static struct instant now(void)
{
    struct instant best = {0};
    uint64_t tightest = UINT64_MAX;
    for (int i = 0; i < 8; i++) {
        struct timespec time;
        uint64_t before = __rdtsc();
        clock_gettime(CLOCK_MONOTONIC_RAW, &time);
        uint64_t width = __rdtsc() - before;
        if (width < tightest) {
            tightest = width;
            best.cycles = before + (width / 2);
            best.seconds = (double)time.tv_sec + ((double)time.tv_nsec / 1e9);
        }
    }
    return best;
}

/* LIKWID's own figure can be infinite on a virtual machine. */
static double seconds_per_cycle(void)
{
    struct instant start = now();
    sp_sleep_ms(10);
    struct instant end = now();
    return (end.seconds - start.seconds) / (double)(end.cycles - start.cycles);
}
#else
static double seconds_per_cycle(void)
{
    return 1 / (double)timer_getCycleClock();
}
#endif

void sp_likwid_measure_constants(double constants[SP_LIKWID_CONSTANTS])
{
    numa_init();
    constants[SP_INVERSE_CLOCK] = seconds_per_cycle();
    constants[SP_SOCKET_COUNT] = get_cpuTopology()->numSockets;
    constants[SP_NUMA_COUNT] = get_numaTopology()->numberOfNodes;
}
