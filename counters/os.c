/* The back end that works everywhere: getrusage() and /proc/<pid>/io. */
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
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
#define READ_LABEL "rchar: "

static enum os_event chosen[SP_MAX_COUNTERS];
static size_t chosen_count;
static bool wants_io;

/* The kernel counts our reads of /proc and the timeline's writes too, so we add them up and take
 * them off. The lock keeps those of other threads from falling between the rank's figure and that
 * sum. */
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
    while (event < EVENT_COUNT && !sp_is_alike(name, event_names[event]))
        event++;
    return event;
}

bool sp_os_has_event(const char *name)
{
    return find_event(name) != EVENT_COUNT;
}

/* The application may have given the descriptor's number to a file of its own. pread() takes
 * nothing from that, so the text can tell, which saves asking the kernel each time. */
static inline bool read_io_text(int fd, char text[IO_TEXT_SIZE])
{
    ssize_t length = pread(fd, text, IO_TEXT_SIZE - 1, 0);
    if (length <= 0)
        return false;
    text[length] = '\0';
    rank_own.read += (uint64_t)length;
    thread_own.read += (uint64_t)length;
    return strncmp(text, READ_LABEL, strlen(READ_LABEL)) == 0;
}

static bool open_and_read_io_text(bool whole_rank, char text[IO_TEXT_SIZE])
{
    int fd = open(whole_rank ? "/proc/self/io" : "/proc/thread-self/io", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool is_read = read_io_text(fd, text);
    if (whole_rank) {
        sp_descriptor_close(&rank_io);
        sp_descriptor_keep(&rank_io, fd);
    }
    close(fd);
    return is_read;
}

/* Moves past the number. Quicker than strtoull(). */
static uint64_t take_number(const char **text)
{
    uint64_t number = 0;
    const char *c = *text;
    while (*c && (*c < '0' || *c > '9'))
        c++;
    for (; *c >= '0' && *c <= '9'; c++)
        number = (10 * number) + (uint64_t)(*c - '0');
    *text = c;
    return number;
}

static void os_begin_own_write(void)
{
    pthread_rwlock_rdlock(&io_lock);
}

static void os_end_own_write(size_t bytes)
{
    rank_own.written += bytes;
    thread_own.written += bytes;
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
    bool is_read = whole_rank && rank_io.fd;
    uint64_t own_read = own->read;
    if (!is_read || !read_io_text(rank_io.fd, text)) {
        own_read = own->read;
        is_read = open_and_read_io_text(whole_rank, text);
    }
    uint64_t own_written = own->written;
    pthread_rwlock_unlock(&io_lock);

    const char *next = text;
    totals[READ_BYTES] = is_read ? (double)(take_number(&next) - own_read) : NAN;
    totals[WRITE_BYTES] = is_read ? (double)(take_number(&next) - own_written) : NAN;
    return is_read;
}

static double seconds(struct timeval one, struct timeval other)
{
    return (double)(one.tv_sec + other.tv_sec) + ((double)(one.tv_usec + other.tv_usec) * 1e-6);
}

static void read_usage(bool whole_rank, double totals[EVENT_COUNT])
{
    enum { BLOCK_SIZE = 512 };
    struct rusage own;
    struct rusage children;
    if (whole_rank) {
        getrusage(RUSAGE_CHILDREN, &children);
    } else {
        children = (struct rusage){0};
        /* Brings the thread's time up to date, which otherwise moves only at scheduler ticks. */
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &(struct timespec){0});
    }
    getrusage(whole_rank ? RUSAGE_SELF : RUSAGE_THREAD, &own);
    totals[USER_TIME] = seconds(own.ru_utime, children.ru_utime);
    totals[SYSTEM_TIME] = seconds(own.ru_stime, children.ru_stime);
    totals[MINOR_FAULTS] = (double)(own.ru_minflt + children.ru_minflt);
    totals[MAJOR_FAULTS] = (double)(own.ru_majflt + children.ru_majflt);
    totals[VOLUNTARY_SWITCHES] = (double)(own.ru_nvcsw + children.ru_nvcsw);
    totals[INVOLUNTARY_SWITCHES] = (double)(own.ru_nivcsw + children.ru_nivcsw);
    totals[STORAGE_READ_BYTES] = (double)(own.ru_inblock + children.ru_inblock) * BLOCK_SIZE;
    totals[STORAGE_WRITE_BYTES] = (double)(own.ru_oublock + children.ru_oublock) * BLOCK_SIZE;
}

static const char *os_read(bool whole_rank, double *values)
{
    double totals[EVENT_COUNT];
    bool complete = !wants_io || read_io(whole_rank, totals);
    read_usage(whole_rank, totals);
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
