#include "counters/likwid/perf.h"

#include <likwid.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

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

static int count_event(const char *descriptor, void *count)
{
    uint64_t id;
    *(int *)count += ioctl((int)strtol(descriptor, NULL, 10), PERF_EVENT_IOC_ID, &id) == 0;
    return 0;
}

/* A copy of the helper sets up this event alone, and counts the descriptors that it got. */
bool sp_likwid_perf_opens(const struct sp_group_event *event, int cpu_count)
{
    pid_t child = fork();
    if (child == 0) {
        char text[2 * SP_GROUP_TEXT_SIZE];
        int opened = 0;
        snprintf(text, sizeof text, "%s:%s", event->name, event->symbol);
        int set = perfmon_addEventSet(text);
        if (set >= 0 && perfmon_setupCounters(set) == 0)
            sp_list_folder("/proc/self/fd", count_event, &opened);
        _exit(opened < cpu_count);
    }
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}
