#include "runtime/base/process.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/base/intern.h"

static uint64_t this_system(void)
{
    char boot[64];
    struct stat namespace = {0};
    sp_read_text("/proc/sys/kernel/random/boot_id", boot, sizeof boot);
    stat("/proc/self/ns/pid", &namespace);
    return sp_hash(boot, strlen(boot)) ^ namespace.st_ino;
}

ssize_t sp_process_read(int64_t pid, const char *name, char *text, size_t size)
{
    char path[96];
    snprintf(path, sizeof path, "/proc/%lld/%s", (long long)pid, name);
    return sp_read_text(path, text, size);
}

struct family {
    pid_t parent;
    void (*visit)(pid_t child, void *context);
    void *context;
    bool is_visible;
};

static int visit_children_of_thread(const char *thread, void *context)
{
    struct family *family = context;
    char path[PATH_MAX];
    sp_path(path, "/proc/%d/task/%s/children", (int)family->parent, thread);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    family->is_visible = true;
    char *word = NULL;
    size_t capacity = 0;
    while (getdelim(&word, &capacity, ' ', file) > 0)
        family->visit((pid_t)strtol(word, NULL, 10), family->context);
    free(word);
    fclose(file);
    return 0;
}

bool sp_process_visit_children(pid_t parent, void (*visit)(pid_t child, void *context),
                               void *context)
{
    char path[PATH_MAX];
    struct family family = {parent, visit, context, false};
    sp_path(path, "/proc/%d/task", (int)parent);
    sp_list_folder(path, visit_children_of_thread, &family);
    return family.is_visible;
}

const char *sp_stat_field(const char *text, enum sp_stat_field number)
{
    const char *field = strrchr(text, ')'); /* the name before it may hold anything */
    for (int at = SP_STAT_STATE; field && at <= (int)number; at++)
        field = strchr(field + 1, ' ');
    return field ? field + 1 : "";
}

/* From a /proc/<pid>/stat file. Returns 0 for a process that has ended. */
static uint64_t birth_time(const char *path)
{
    enum { IS_EXITING = 4 }; /* the kernel's PF_EXITING, set before it closes the files */
    char text[SP_STAT_SIZE];
    sp_read_text(path, text, sizeof text);
    char state = *sp_stat_field(text, SP_STAT_STATE);
    bool has_ended = state == 'Z' || state == 'X' ||
                     (strtoul(sp_stat_field(text, SP_STAT_FLAGS), NULL, 10) & IS_EXITING);
    if (has_ended && strtol(sp_stat_field(text, SP_STAT_THREADS), NULL, 10) <= 1)
        return 0;
    return strtoull(sp_stat_field(text, SP_STAT_START), NULL, 10);
}

struct sp_process sp_process_of(int64_t pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%lld/stat", (long long)pid);
    return (struct sp_process){this_system(), birth_time(path), pid};
}

struct sp_process sp_process_self(void)
{
    return (struct sp_process){this_system(), birth_time("/proc/self/stat"), getpid()};
}

bool sp_process_equal(const struct sp_process *a, const struct sp_process *b)
{
    return a->system == b->system && a->born == b->born && a->pid == b->pid;
}

enum sp_liveness sp_process_liveness(const struct sp_process *process)
{
    struct sp_process now = sp_process_of(process->pid);
    if (process->system != now.system)
        return SP_ELSEWHERE;
    return now.born != 0 && now.born == process->born ? SP_ALIVE : SP_DEAD;
}

void sp_process_cpus(char list[SP_CPU_LIST_SIZE])
{
    cpu_set_t set[SP_MAX_CPUS / CPU_SETSIZE];
    size_t length = 0;
    list[0] = '\0';
    if (sched_getaffinity(getpid(), sizeof set, set) < 0)
        return;
    for (int cpu = 0; cpu < SP_MAX_CPUS && length < SP_CPU_LIST_SIZE - 16; cpu++) {
        if (!CPU_ISSET_S(cpu, sizeof set, set))
            continue;
        int first = cpu;
        while (CPU_ISSET_S(cpu + 1, sizeof set, set))
            cpu++;
        length += snprintf(list + length, 8, "%s%d", length ? "," : "", first);
        if (cpu > first)
            length += snprintf(list + length, 8, "-%d", cpu);
    }
}

static struct rusage usage_of(int whom)
{
    struct rusage usage = {0};
    getrusage(whom, &usage);
    return usage;
}

static int64_t cpu_ns(struct rusage usage)
{
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * INT64_C(1000000000) +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
}

int64_t sp_process_cpu_ns(void)
{
    return cpu_ns(usage_of(RUSAGE_SELF)) + cpu_ns(usage_of(RUSAGE_CHILDREN));
}

int64_t sp_process_peak_rss_bytes(void)
{
    /* Unlike this field, ru_maxrss starts from the size of whatever started the program. */
    static const char field[] = "\nVmHWM:";
    char status[4096];
    sp_read_text("/proc/self/status", status, sizeof status);
    const char *line = strstr(status, field);
    long own_kib = line ? strtol(line + strlen(field), NULL, 10) : usage_of(RUSAGE_SELF).ru_maxrss;
    long child_kib = usage_of(RUSAGE_CHILDREN).ru_maxrss;
    return (int64_t)(own_kib > child_kib ? own_kib : child_kib) * 1024;
}

struct sp_schedule sp_process_schedule(void)
{
    char text[96];
    char *rest;
    sp_read_text("/proc/self/schedstat", text, sizeof text);
    int64_t running_ns = strtoll(text, &rest, 10);
    return (struct sp_schedule){running_ns, strtoll(rest, NULL, 10)};
}

void sp_process_raise_limits(void)
{
    static const int resources[] = {RLIMIT_AS, RLIMIT_DATA, RLIMIT_NOFILE, RLIMIT_NPROC};
    struct rlimit limit;
    for (size_t i = 0; i < sizeof resources / sizeof *resources; i++)
        if (getrlimit(resources[i], &limit) == 0)
            setrlimit(resources[i], &(struct rlimit){limit.rlim_max, limit.rlim_max});
    enum { USUAL_STACK = 8 << 20 };
    if (getrlimit(RLIMIT_STACK, &limit) == 0 && limit.rlim_cur < USUAL_STACK) {
        limit.rlim_cur = limit.rlim_max < USUAL_STACK ? limit.rlim_max : USUAL_STACK;
        setrlimit(RLIMIT_STACK, &limit);
    }
}

void sp_sleep_ms(int milliseconds)
{
    struct timespec left = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
    while (nanosleep(&left, &left) < 0 && errno == EINTR)
        continue;
}

bool sp_process_is_wrapper(void)
{
    static const char wrappers[] = " sh bash dash ksh ksh93 zsh csh tcsh fish busybox env time "
                                   "timeout nice nohup setsid stdbuf numactl taskset hwloc-bind "
                                   "mpirun mpiexec orterun prterun srun scope-launch ";
    char program[PATH_MAX] = "";
    char word[NAME_MAX + 3];
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        return false;
    snprintf(word, sizeof word, " %.255s ", basename(program));
    return strstr(wrappers, word);
}
