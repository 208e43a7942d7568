/* A preload that puts the simulated PMU behind /dev/cpu/N/msr, for LIKWID, and behind
 * perf_event_open(), for PAPI. Software events go to the real kernel.
 *
 * SIMULATED_PMU names the file of registers. SIMULATED_PMU_COUNTERS limits the perf events that a
 * thread can have at once. Perf events are private to the process, and are never multiplexed.
 * SIMULATED_PMU_DEVICES is a folder that stands for the kernel's list of PMUs. */
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "events.h"
#include "registers.h"

#define REAL(function)                                                                             \
    __extension__({                                                                                \
        static void *_Atomic found;                                                                \
        if (!found)                                                                                \
            found = dlsym(RTLD_NEXT, #function);                                                   \
        (__typeof__(&(function)))found;                                                            \
    })

enum { MAX_FDS = 1024, MAX_ANCESTORS = 8, MAX_GROUP = 16 };

enum kind { OTHER, MSR, PERF };

static struct device {
    ino_t inode; /* tells it from a later file with the same descriptor */
    enum kind kind;
    int cpu;
    int event, leader;
    pid_t thread;
    bool is_enabled, is_inherited, has_no_counter;
    uint64_t format, count, id; /* ids rise with time */
} devices[MAX_FDS];
static _Atomic uint64_t last_id;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* A thread inherits the events that its ancestors had when each started the next. */
struct ancestry {
    int count;
    struct {
        pid_t thread;
        uint64_t last_id;
    } at[MAX_ANCESTORS];
};
static _Thread_local struct ancestry ancestry;

__attribute__((constructor)) static void open_registers(void)
{
    pmu_open_registers(getenv("SIMULATED_PMU"));
}

static struct device *find(int fd, enum kind kind)
{
    struct stat status;
    if (fd < 0 || fd >= MAX_FDS || devices[fd].kind != kind || fstat(fd, &status) < 0)
        return NULL;
    return status.st_ino == devices[fd].inode ? &devices[fd] : NULL;
}

static int add_device(struct device device)
{
    struct stat status;
    int fd = memfd_create("simulated-pmu", 0);
    /* PAPI maps an event's first page, to see whether it may read counters in user space. */
    if (fd < 0 || fd >= MAX_FDS || ftruncate(fd, 1 << 16) < 0 || fstat(fd, &status) < 0)
        abort();
    device.inode = status.st_ino;
    if (device.leader < 0)
        device.leader = fd;
    devices[fd] = device;
    return fd;
}

static bool counts_this_thread(int fd)
{
    const struct device *event = find(fd, PERF);
    if (!event || !event->is_enabled || !devices[event->leader].is_enabled)
        return false;
    for (int i = 0; event->is_inherited && i < ancestry.count; i++)
        if (ancestry.at[i].thread == event->thread && ancestry.at[i].last_id >= event->id)
            return true;
    return event->thread == gettid();
}

void pmu_count(enum pmu_event event, uint64_t count)
{
    if (event == PMU_MEMORY_LINES) {
        pmu_count_on_socket(event, count);
        return;
    }
    pthread_mutex_lock(&lock);
    pmu_count_on_cpu(sched_getcpu(), event, count);
    for (int fd = 0; fd < MAX_FDS; fd++)
        if (devices[fd].event == (int)event && counts_this_thread(fd))
            devices[fd].count += count;
    pthread_mutex_unlock(&lock);
}

void pmu_evict(void)
{
    for (int fd = 0; fd < MAX_FDS; fd++)
        devices[fd].has_no_counter = true;
}

struct birth {
    void *(*routine)(void *);
    void *argument;
    struct ancestry ancestry;
};

static void *begin_thread(void *argument)
{
    struct birth birth = *(struct birth *)argument;
    free(argument);
    ancestry = birth.ancestry;
    return birth.routine(birth.argument);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *),
                   void *argument)
{
    struct birth *birth = malloc(sizeof *birth);
    if (!birth || ancestry.count == MAX_ANCESTORS)
        abort();
    *birth = (struct birth){routine, argument, ancestry};
    birth->ancestry.at[ancestry.count].thread = gettid();
    birth->ancestry.at[ancestry.count].last_id = last_id;
    birth->ancestry.count++;
    return REAL(pthread_create)(thread, attributes, begin_thread, birth);
}

static int event_of(const struct perf_event_attr *attributes)
{
    if (attributes->type == PERF_TYPE_RAW)
        return pmu_selected_event(attributes->config);
    if (attributes->type == PERF_TYPE_HARDWARE && attributes->config == PERF_COUNT_HW_INSTRUCTIONS)
        return PMU_INSTRUCTIONS;
    if (attributes->type == PERF_TYPE_HARDWARE && attributes->config == PERF_COUNT_HW_CPU_CYCLES)
        return PMU_CYCLES;
    return -1;
}

/* The kernel serves older pinned groups first, and one that does not fit gets nothing. */
static void check_room(int leader)
{
    const char *limit = getenv("SIMULATED_PMU_COUNTERS");
    long room = limit ? strtol(limit, NULL, 10) : 6;
    for (int fd = 0; fd < MAX_FDS; fd++)
        room -= counts_this_thread(fd) || (find(fd, PERF) && devices[fd].leader == leader);
    devices[leader].has_no_counter = room < 0;
}

static int open_event(const struct perf_event_attr *attributes, pid_t thread, int leader)
{
    if (event_of(attributes) < 0 || thread < 0 || (leader >= 0 && !find(leader, PERF))) {
        errno = ENOENT;
        return -1;
    }
    pthread_mutex_lock(&lock);
    int fd = add_device((struct device){
        .kind = PERF,
        .event = event_of(attributes),
        .leader = leader,
        .thread = thread ? thread : gettid(),
        .is_enabled = !attributes->disabled,
        .is_inherited = attributes->inherit,
        .format = attributes->read_format,
        .id = ++last_id,
    });
    if (devices[fd].thread == gettid())
        check_room(devices[fd].leader);
    pthread_mutex_unlock(&lock);
    return fd;
}

long syscall(long number, ...)
{
    void *word[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        word[i] = va_arg(arguments, void *);
    va_end(arguments);
    const struct perf_event_attr *attributes = word[0];
    if (number == SYS_perf_event_open && attributes->type != PERF_TYPE_SOFTWARE)
        return open_event(attributes, (pid_t)(intptr_t)word[1], (int)(intptr_t)word[3]);
    return REAL(syscall)(number, word[0], word[1], word[2], word[3], word[4], word[5]);
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    struct device *event = find(fd, PERF);
    if (!event)
        return REAL(ioctl)(fd, request, argument);
    if (request == PERF_EVENT_IOC_RESET)
        event->count = 0;
    else if (request == PERF_EVENT_IOC_ID)
        *(uint64_t *)argument = event->id;
    else if (request == PERF_EVENT_IOC_ENABLE || request == PERF_EVENT_IOC_DISABLE)
        event->is_enabled = request == PERF_EVENT_IOC_ENABLE;
    return 0;
}

/* Their number, then their counts in the order in which they were opened. */
static size_t describe_group(int leader, uint64_t record[MAX_GROUP + 1])
{
    size_t count = 0;
    for (uint64_t after = 0; count < MAX_GROUP;) {
        const struct device *next = NULL;
        for (int fd = 0; fd < MAX_FDS; fd++)
            if (devices[fd].leader == leader && devices[fd].id > after && find(fd, PERF) &&
                (!next || devices[fd].id < next->id))
                next = &devices[fd];
        if (!next)
            break;
        record[++count] = next->count;
        after = next->id;
    }
    record[0] = count;
    return count + 1;
}

ssize_t read(int fd, void *buffer, size_t size)
{
    const struct device *event = find(fd, PERF);
    if (!event)
        return REAL(read)(fd, buffer, size);
    if (event->has_no_counter)
        return 0;
    pthread_mutex_lock(&lock);
    uint64_t record[MAX_GROUP + 1] = {event->count};
    size_t words = event->format & PERF_FORMAT_GROUP ? describe_group(fd, record) : 1;
    pthread_mutex_unlock(&lock);
    if (words * sizeof *record > size) {
        errno = ENOSPC;
        return -1;
    }
    memcpy(buffer, record, words * sizeof *record);
    return (ssize_t)(words * sizeof *record);
}

/* What a fortified library calls in place of read(). */
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
ssize_t __read_chk(int fd, void *buffer, size_t size, size_t capacity)
{
    return read(fd, buffer, size < capacity ? size : capacity);
}

/* The CPU of /dev/msrN, /dev/cpu/N/msr or /dev/cpu/N/msr_safe, or -1. */
static int cpu_of_device(const char *path)
{
    if (strncmp(path, "/dev/", strlen("/dev/")) != 0 || !strstr(path, "/msr"))
        return -1;
    return (int)strtol(path + strcspn(path, "0123456789"), NULL, 10);
}

int open(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    int mode = va_arg(arguments, int);
    va_end(arguments);
    int cpu = cpu_of_device(path);
    if (cpu >= 0)
        return add_device((struct device){.kind = MSR, .cpu = cpu});
    static const char pmus[] = "/sys/bus/event_source/devices";
    const char *substitute = getenv("SIMULATED_PMU_DEVICES");
    char moved[PATH_MAX];
    if (substitute && strncmp(path, pmus, strlen(pmus)) == 0) {
        snprintf(moved, sizeof moved, "%s%s", substitute, path + strlen(pmus));
        path = moved;
    }
    return REAL(open)(path, flags, mode);
}

ssize_t pread(int fd, void *buffer, size_t size, off_t offset)
{
    const struct device *msr = find(fd, MSR);
    if (!msr)
        return REAL(pread)(fd, buffer, size, offset);
    *(uint64_t *)buffer = pmu_read_register(msr->cpu, (uint32_t)offset);
    return sizeof(uint64_t);
}

ssize_t pwrite(int fd, const void *buffer, size_t size, off_t offset)
{
    const struct device *msr = find(fd, MSR);
    if (!msr)
        return REAL(pwrite)(fd, buffer, size, offset);
    pmu_write_register(msr->cpu, (uint32_t)offset, *(const uint64_t *)buffer);
    return sizeof(uint64_t);
}

/* LIKWID tries the rdpmc instruction in a child, which sleeps 100 microseconds if it survives.
 * Where the kernel allows it, LIKWID would then read the real counters past the simulation. */
int usleep(useconds_t microseconds)
{
    if (microseconds == 100 && strcmp(program_invocation_short_name, "counter-helper") == 0)
        _exit(1);
    return REAL(usleep)(microseconds);
}

/* With SIMULATED_PMU_HASTE, a minute passes for the helper whenever it asks the time. */
time_t time(time_t *result)
{
    static time_t skipped;
    if (getenv("SIMULATED_PMU_HASTE") &&
        strcmp(program_invocation_short_name, "counter-helper") == 0)
        skipped += 60;
    time_t now = REAL(time)(NULL) + skipped;
    return result ? (*result = now) : now;
}
