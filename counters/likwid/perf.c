#include "counters/likwid/perf.h"

#include <fcntl.h>
#include <likwid.h>
#include <linux/perf_event.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "counters/group/names.h"
#include "runtime/base/files.h"

bool sp_likwid_uses_perf(void)
{
    return get_configuration()->daemonMode == ACCESSMODE_PERF;
}

/* By LIKWID's own rule. */
static bool may_count_whole_cpus(void)
{
    char level[16];
    return getuid() == 0 ||
           (sp_read_text("/proc/sys/kernel/perf_event_paranoid", level, sizeof level) > 0 &&
            strtol(level, NULL, 10) <= 0);
}

static int count_entry(const char *name, void *count)
{
    (void)name;
    ++*(int *)count;
    return 0;
}

/* The events then follow the main thread, and the threads that it starts from now on. */
static void follow_application(struct sp_setup *setup)
{
    char text[PATH_MAX];
    int threads = 0;
    sp_path(text, "%d", (int)setup->pid);
    setenv("LIKWID_PERF_PID", text, 1);
    sp_path(text, "/proc/%d/task", (int)setup->pid);
    sp_list_folder(text, count_entry, &threads);
    if (threads > 1)
        sp_setup_note(setup,
                      "LIKWID: the counts leave out the threads that ran before counting began "
                      "(%d); --counters papi includes them",
                      threads - 1);
}

int sp_likwid_perf_prepare(struct sp_setup *setup, struct sp_error *error)
{
    struct perf_event_attr instructions = {
        .size = sizeof instructions,
        .type = PERF_TYPE_HARDWARE,
        .config = PERF_COUNT_HW_INSTRUCTIONS,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    int fd = (int)syscall(SYS_perf_event_open, &instructions, setup->pid, -1, -1, 0);
    if (fd < 0)
        return sp_fail(error, "perf_event offers no hardware counters: %m");
    close(fd);
    if (!may_count_whole_cpus())
        follow_application(setup);
    /* Each event takes a descriptor on each CPU. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    return 0;
}

static int replace_event(const char *descriptor, void *noise)
{
    uint64_t id;
    int fd = (int)strtol(descriptor, NULL, 10);
    if (ioctl(fd, PERF_EVENT_IOC_ID, &id) == 0)
        dup2(*(int *)noise, fd);
    return 0;
}

/* LIKWID does not tell which descriptor is whose, and it opens some for fixed counters that nobody
 * asked for. So each is replaced by random bytes: an event that still reads 0 has none. */
static void count_openings(const char *events, int event_count, int cpu_count, int *openings)
{
    int noise = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
    int set = perfmon_addEventSet(events);
    if (noise < 0 || set < 0 || perfmon_setupCounters(set) != 0 || perfmon_startCounters() != 0)
        return;
    sp_list_folder("/proc/self/fd", replace_event, &noise);
    for (int thread = 0; thread < cpu_count; thread++) {
        perfmon_readGroupThreadCounters(set, thread);
        for (int i = 0; i < event_count; i++)
            openings[i] += fabs(perfmon_getResult(set, i, thread)) > 0;
    }
}

void sp_likwid_perf_try(const char *events, int event_count, int cpu_count, int *openings)
{
    size_t size = (size_t)event_count * sizeof *openings;
    memset(openings, 0, size);
    int *shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return;
    pid_t child = fork();
    if (child == 0) {
        count_openings(events, event_count, cpu_count, shared);
        _exit(0);
    }
    if (child > 0 && waitpid(child, NULL, 0) == child)
        memcpy(openings, shared, size);
    munmap(shared, size);
}

/* The kernel then takes turns with the events, and LIKWID does not scale their counts. */
void sp_likwid_perf_check_room(struct sp_setup *setup)
{
    enum { COUNTERS_OF_AMD_AND_ARM = 6 }; /* LIKWID knows only Intel's number */
    uint32_t counters = get_cpuInfo()->perf_num_ctr;
    uint32_t used = 0;
    char watchdog[4];
    for (size_t i = 0; i < setup->events.count; i++)
        used += sp_name_starts(setup->events.at[i].symbol, "PMC");
    if (used >= (counters ? counters : COUNTERS_OF_AMD_AND_ARM) &&
        sp_read_text("/proc/sys/kernel/nmi_watchdog", watchdog, sizeof watchdog) > 0 &&
        watchdog[0] == '1')
        sp_setup_note(setup, "LIKWID: the counts may be too low, since the group needs every "
                             "counter and the NMI watchdog holds one; use --counters papi, or "
                             "ask for sysctl kernel.nmi_watchdog=0");
}
