/* The back end that works everywhere: getrusage() and /proc/<pid>/io. */
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "counters/backend.h"
#include "counters/group/names.h"
#include "runtime/base/descriptor.h"

enum os_event {
    USER_TIME,
    SYSTEM_TIME,
    MINOR_FAULTS,
    MAJOR_FAULTS,
    VOLUNTARY_SWITCHES,
    INVOLUNTARY_SWITCHES,
    STORAGE_READ_BYTES,
    STORAGE_WRITE_BYTES,
    READ_BYTES,
    WRITE_BYTES,
    EVENT_COUNT,
};

static const char *const event_names[EVENT_COUNT] = {
    [USER_TIME] = "USER_TIME",
    [SYSTEM_TIME] = "SYSTEM_TIME",
    [MINOR_FAULTS] = "MINOR_FAULTS",
    [MAJOR_FAULTS] = "MAJOR_FAULTS",
    [VOLUNTARY_SWITCHES] = "VOLUNTARY_SWITCHES",
    [INVOLUNTARY_SWITCHES] = "INVOLUNTARY_SWITCHES",
    [STORAGE_READ_BYTES] = "STORAGE_READ_BYTES",
    [STORAGE_WRITE_BYTES] = "STORAGE_WRITE_BYTES",
    [READ_BYTES] = "READ_BYTES",
    [WRITE_BYTES] = "WRITE_BYTES",
};

/* Room for "rchar: N\nwchar: N\n". */
enum { IO_TEXT_SIZE = 57 };

static enum os_event chosen[SP_MAX_COUNTERS];
static size_t chosen_count;
static bool wants_io;

/* The kernel counts our reads of /proc and the timeline's writes too, so they are tallied and taken
 * off. The lock keeps those of other threads from falling between the rank's figure and its tally.
 */
struct own_bytes {
    _Atomic uint64_t read, written;
};
static struct own_bytes rank_own;
static _Thread_local struct own_bytes thread_own;
static pthread_rwlock_t io_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

/* /proc/self/io, kept open because opening costs more than reading. */
static struct sp_descriptor rank_io;

static enum os_event find_event(const char *name)
{
    enum os_event event = USER_TIME;
    while (event < EVENT_COUNT && !sp_name_is(name, event_names[event]))
        event++;
    return event;
}

bool sp_os_has_event(const char *name)
{
    return find_event(name) != EVENT_COUNT;
}

static ssize_t read_io_text(bool whole_rank, char text[IO_TEXT_SIZE])
{
    int fd = whole_rank ? sp_descriptor_get(&rank_io) : -1;
    if (fd >= 0)
        return pread(fd, text, IO_TEXT_SIZE - 1, 0);
    fd = open(whole_rank ? "/proc/self/io" : "/proc/thread-self/io", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    ssize_t length = read(fd, text, IO_TEXT_SIZE - 1);
    if (whole_rank)
        sp_descriptor_keep(&rank_io, fd);
    close(fd);
    return length;
}

static void tally(size_t bytes_read, size_t bytes_written)
{
    rank_own.read += bytes_read;
    rank_own.written += bytes_written;
    thread_own.read += bytes_read;
    thread_own.written += bytes_written;
}

static void os_begin_own_write(void)
{
    pthread_rwlock_rdlock(&io_lock);
}

static void os_end_own_write(size_t bytes)
{
    tally(0, bytes);
    pthread_rwlock_unlock(&io_lock);
}

static bool read_io(bool whole_rank, double totals[EVENT_COUNT])
{
    char text[IO_TEXT_SIZE] = "";
    if (whole_rank)
        pthread_rwlock_wrlock(&io_lock);
    else
        pthread_rwlock_rdlock(&io_lock);
    const struct own_bytes *own = whole_rank ? &rank_own : &thread_own;
    uint64_t own_read = own->read;
    uint64_t own_written = own->written;
    ssize_t length = read_io_text(whole_rank, text);
    tally(length > 0 ? (size_t)length : 0, 0);
    pthread_rwlock_unlock(&io_lock);

    const char *bytes_read = strstr(text, "rchar:");
    const char *bytes_written = strstr(text, "wchar:");
    if (!bytes_read || !bytes_written) {
        totals[READ_BYTES] = totals[WRITE_BYTES] = NAN;
        return false;
    }
    totals[READ_BYTES] = (double)(strtoull(bytes_read + strlen("rchar:"), NULL, 10) - own_read);
    totals[WRITE_BYTES] =
        (double)(strtoull(bytes_written + strlen("wchar:"), NULL, 10) - own_written);
    return true;
}

static double seconds(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static void add_usage(int who, double totals[EVENT_COUNT])
{
    enum { BLOCK_SIZE = 512 };
    struct rusage usage = {0};
    getrusage(who, &usage);
    totals[USER_TIME] += seconds(usage.ru_utime);
    totals[SYSTEM_TIME] += seconds(usage.ru_stime);
    totals[MINOR_FAULTS] += (double)usage.ru_minflt;
    totals[MAJOR_FAULTS] += (double)usage.ru_majflt;
    totals[VOLUNTARY_SWITCHES] += (double)usage.ru_nvcsw;
    totals[INVOLUNTARY_SWITCHES] += (double)usage.ru_nivcsw;
    totals[STORAGE_READ_BYTES] += (double)usage.ru_inblock * BLOCK_SIZE;
    totals[STORAGE_WRITE_BYTES] += (double)usage.ru_oublock * BLOCK_SIZE;
}

static const char *os_read(bool whole_rank, double *values)
{
    double totals[EVENT_COUNT] = {0};
    bool complete = !wants_io || read_io(whole_rank, totals);
    if (whole_rank) {
        add_usage(RUSAGE_SELF, totals);
        add_usage(RUSAGE_CHILDREN, totals);
    } else {
        /* Brings the thread's time up to date, which otherwise moves only at scheduler ticks. */
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &(struct timespec){0});
        add_usage(RUSAGE_THREAD, totals);
    }
    for (size_t i = 0; i < chosen_count; i++)
        values[i] = totals[chosen[i]];
    return complete ? NULL : "READ_BYTES and WRITE_BYTES are absent: /proc/self/io cannot be read";
}

static int os_start(struct sp_setup *setup, const struct sp_counter_request *request,
                    struct sp_error *error)
{
    (void)request;
    for (size_t i = 0; i < setup->events.count; i++) {
        char *name = setup->events.at[i].name;
        enum os_event event = find_event(name);
        if (event == EVENT_COUNT)
            return sp_fail(error, "it has no event %s", name);
        if (setup->is_trial)
            continue;
        sp_name_to_upper(name);
        chosen[i] = event;
        chosen_count = i + 1;
        wants_io |= event == READ_BYTES || event == WRITE_BYTES;
    }
    return 0;
}

/* The kernel's counts start again from 0 in a child, and the descriptor shows the parent's. */
static bool os_forked(void)
{
    sp_descriptor_close(&rank_io);
    rank_own.read = rank_own.written = 0;
    thread_own.read = thread_own.written = 0;
    io_lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    return true;
}

const struct sp_backend_ops sp_os_backend = {
    .start = os_start,
    .read = os_read,
    .begin_own_write = os_begin_own_write,
    .end_own_write = os_end_own_write,
    .forked = os_forked,
};
