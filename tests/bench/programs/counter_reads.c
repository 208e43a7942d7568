/* For each line on stdin, prints the nanoseconds of one pass: an empty region, or, if built with
 * BARE_OS, BARE_PAPI or BARE_LIKWID, two reads of that back end's events, which are the arguments.
 * The two kinds are processes of their own, since PAPI and LIKWID serve one user in each. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#if defined(BARE_OS)
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

static int io;

static bool start(char **events)
{
    (void)events;
    return (io = open("/proc/self/io", O_RDONLY)) >= 0;
}

static bool read_once(void)
{
    struct rusage own;
    struct rusage children;
    char text[64];
    return getrusage(RUSAGE_SELF, &own) == 0 && getrusage(RUSAGE_CHILDREN, &children) == 0 &&
           pread(io, text, sizeof text, 0) > 0;
}

#elif defined(BARE_PAPI)
#include <papi.h>

static int set = PAPI_NULL;

static bool start(char **events)
{
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT ||
        PAPI_create_eventset(&set) != PAPI_OK ||
        PAPI_assign_eventset_component(set, 0) != PAPI_OK ||
        PAPI_set_opt(PAPI_INHERIT, &(PAPI_option_t){.inherit = {set, PAPI_INHERIT_ALL}}) != PAPI_OK)
        return false;
    for (; *events; events++)
        if (PAPI_add_named_event(set, *events) != PAPI_OK)
            return false;
    return PAPI_start(set) == PAPI_OK;
}

static bool read_once(void)
{
    long long values[16];
    return PAPI_read(set, values) == PAPI_OK;
}

#elif defined(BARE_LIKWID)
#include <likwid.h>
#include <sched.h>
#include <string.h>

static int set;

/* Takes a group, and then "daemon" or "direct" unless the access is LIKWID's default. */
static bool start(char **words)
{
    int cpu = sched_getcpu();
    init_configuration();
    if (words[1])
        HPMmode(strcmp(words[1], "direct") == 0 ? ACCESSMODE_DIRECT : ACCESSMODE_DAEMON);
    return topology_init() == 0 && perfmon_init(1, &cpu) == 0 &&
           (set = perfmon_addEventSet(words[0])) >= 0 && perfmon_setupCounters(set) == 0 &&
           perfmon_startCounters() == 0 && atexit(perfmon_finalize) == 0;
}

static bool read_once(void)
{
    bool is_read = perfmon_readGroupThreadCounters(set, 0) == 0;
    for (int event = perfmon_getNumberOfEvents(set); event-- > 0;)
        perfmon_getResult(set, event, 0);
    return is_read;
}

#else
#include <scope_profiler.h>

static int region;

static bool start(char **events)
{
    (void)events;
    return (region = sp_region("empty")) >= 0;
}

static bool read_once(void)
{
    static bool is_open;
    is_open = !is_open;
    return (is_open ? sp_begin(region) : sp_end(region)) == SP_OK;
}
#endif

/* Not CPU time, which would leave out LIKWID's daemon and our helper. */
static double wall_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double time_passes(int passes)
{
    double start = wall_ns();
    for (int i = 0; i < 2 * passes; i++)
        if (!read_once())
            exit(1);
    return (wall_ns() - start) / passes;
}

int main(int argc, char **argv)
{
    (void)argc;
    if (!start(argv + 1))
        return 1;
    for (char line[16]; fgets(line, sizeof line, stdin);) {
        int passes = (int)strtol(line, NULL, 10);
        time_passes(passes / 4 + 1); /* the other process has just had the caches */
        printf("%f\n", time_passes(passes));
        fflush(stdout);
    }
    return 0;
}
