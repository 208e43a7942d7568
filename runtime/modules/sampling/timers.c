#include "runtime/modules/sampling/timers.h"

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "runtime/hooks.h"
#include "runtime/modules/sampling/altstack.h"
#include "runtime/modules/sampling/cpu_clock.h"
#include "runtime/modules/sampling/interruption.h"
#include "runtime/modules/sampling/signal.h"
#include "runtime/modules/sampling/sleepers.h"
#include "runtime/own_work.h"
#include "runtime/record/clock.h"
#include "runtime/stacks/lock.h"
#include "runtime/stacks/proc_file.h"

enum { MAX_THREADS = 8192, SECOND = 1000000000, COUNT_EVERY_NS = 20000000, STACK_OFFERS = 16 };

static sp_timer_handler *handle_expiry;
static _Atomic int64_t period_ns; /* 0 while stopped */
static atomic_int failure;
static _Atomic int64_t next_count_ns;
static pthread_key_t exit_key;

/* The kernel looks at a timer only at its tick, so a short thread often ends with CPU time that no
 * sample stands for. The next thread takes that over, as if the two were one. */
static _Atomic int64_t unsampled_ns; /* below 0 if ended threads were charged more than they used */
static atomic_int start_count;
static SP_FAST_TLS struct balance {
    int64_t sampled_until_ns; /* on the thread's CPU clock */
    int64_t overdue_ns;       /* what its first sample stands for, besides a period */
    int start_count;
} balance;

static sp_signal_lock lock; /* for the rest; the handler only tries it */
static struct timer {
    pid_t tid;
    int id;
    bool is_listed;
    int offers_left; /* of a signal stack, while it may have none */
} timers[MAX_THREADS];
static size_t timer_count;
static pid_t timed_process; /* a forked child has none of its parent's timers */
static int64_t next_listing_ns;
static struct sp_proc_file thread_folder;

static struct timespec as_timespec(int64_t ns)
{
    return (struct timespec){ns / SECOND, ns % SECOND};
}

/* The first period is cut at random, or a short thread would never be seen. Returns the time that
 * is overdue, of that which the thread has taken over. */
static int64_t arm(int id, int64_t taken_over_ns)
{
    uint64_t random = sp_clock_ticks() * UINT64_C(0x9e3779b97f4a7c15) >> 24;
    int64_t period = period_ns;
    int64_t first = 1 + (int64_t)random % period - taken_over_ns;
    struct itimerspec times = {as_timespec(period), as_timespec(first > 0 ? first : 1)};
    syscall(SYS_timer_settime, id, 0, &times, NULL);
    return first > 0 ? 0 : -first / period * period;
}

static struct timer *find_timer(pid_t tid)
{
    for (size_t i = 0; i < timer_count; i++)
        if (timers[i].tid == tid)
            return &timers[i];
    return NULL;
}

static void remove_timer(struct timer *timer)
{
    syscall(SYS_timer_delete, timer->id);
    *timer = timers[--timer_count];
}

static void offer_stack(struct timer *timer)
{
    if (timer->offers_left > 0)
        timer->offers_left = sp_sleeper_signal(timer->tid) ? 0 : timer->offers_left - 1;
}

static void add_timer(pid_t tid)
{
    clockid_t clock = sp_cpu_clock_of(tid);
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SP_SAMPLE_SIGNAL, ._sigev_un._tid = tid};
    int id;
    errno = EAGAIN;
    if (timer_count < MAX_THREADS && syscall(SYS_timer_create, clock, &event, &id) == 0) {
        timers[timer_count++] = (struct timer){tid, id, true, tid == gettid() ? 0 : STACK_OFFERS};
        offer_stack(&timers[timer_count - 1]);
        arm(id, 0);
    } else if (errno != EINVAL) { /* the thread has just ended */
        failure = errno;
    }
}

/* For threads that did not start through sp_hook_create_thread(). */
static void time_listed_threads(void)
{
    static alignas(struct dirent64) char entries[4096];
    int fd = sp_proc_file_get(&thread_folder, "/proc/self/task");
    if (fd < 0)
        return;
    for (size_t i = 0; i < timer_count; i++)
        timers[i].is_listed = false;
    for (long size; (size = syscall(SYS_getdents64, fd, entries, sizeof entries)) > 0;) {
        for (const char *at = entries; at < entries + size;) {
            const struct dirent64 *entry = (const struct dirent64 *)at;
            pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
            struct timer *timer = find_timer(tid);
            if (timer)
                timer->is_listed = true;
            else if (tid > 0)
                add_timer(tid);
            at += entry->d_reclen;
        }
    }
    sp_proc_file_put(&thread_folder, fd);
    /* The listing can skip a thread when another ends. */
    for (size_t i = timer_count; i-- > 0;)
        if (!timers[i].is_listed && syscall(SYS_tgkill, timed_process, timers[i].tid, 0) < 0)
            remove_timer(&timers[i]);
}

/* The folder has a link for each thread, which is cheaper to count than to list. */
static void look_for_threads(void)
{
    int64_t now = sp_clock_ns(CLOCK_MONOTONIC);
    struct stat folder;
    if (now < next_count_ns || !sp_signal_lock_try(&lock))
        return;
    next_count_ns = now + COUNT_EVERY_NS;
    for (size_t i = 0; i < timer_count; i++)
        offer_stack(&timers[i]);
    if (period_ns && stat("/proc/self/task", &folder) == 0 &&
        (folder.st_nlink != timer_count + 2 || now >= next_listing_ns)) {
        next_listing_ns = now + SECOND;
        time_listed_threads();
    }
    sp_signal_lock_release(&lock);
}

/* The kernel looks at these timers only at its tick, so several periods may have passed. */
static void handle_signal(int number, siginfo_t *info, void *interrupted)
{
    (void)number;
    SP_OWN_WORK_SCOPE;
    int64_t period = period_ns;
    sp_altstack_ensure_on_return(interrupted);
    if (info->si_code != SI_TIMER) {
        sp_sleeper_resume(info, interrupted);
    } else if (period) {
        int64_t cpu_ns = period * (1 + (int64_t)info->si_overrun) + balance.overdue_ns;
        balance.overdue_ns = 0;
        balance.sampled_until_ns += cpu_ns;
        handle_expiry(interrupted, cpu_ns);
        look_for_threads();
    }
    sp_interruption_keep(interrupted);
}

static bool lock_timers(void)
{
    if (!sp_signal_lock_take(&lock))
        return false;
    if (timed_process != getpid()) {
        timed_process = getpid();
        timer_count = 0;
        period_ns = 0;
    }
    return true;
}

static void add_own_timer(void)
{
    if (sp_altstack_ensure() < 0) {
        failure = errno;
        return;
    }
    add_timer(gettid());
    const struct timer *timer = find_timer(gettid());
    if (!timer)
        return;
    int64_t taken_over_ns = atomic_exchange(&unsampled_ns, 0);
    balance = (struct balance){-taken_over_ns, 0, start_count};
    balance.overdue_ns = arm(timer->id, taken_over_ns);
}

/* An earlier thread may have had this id. */
static void renew_own_timer(bool is_wanted)
{
    SP_OWN_WORK_SCOPE;
    if (lock_timers()) {
        struct timer *timer = find_timer(gettid());
        if (timer)
            remove_timer(timer);
        if (is_wanted && period_ns)
            add_own_timer();
        sp_signal_lock_release(&lock);
    }
}

/* No tick explains a tenth of a second, so that is the most that passes to another thread. */
static void end_thread(void *unused)
{
    (void)unused;
    renew_own_timer(false);
    if (!period_ns || balance.start_count != start_count)
        return;
    int64_t left_ns = sp_clock_ns(sp_cpu_clock_of(gettid())) - balance.sampled_until_ns;
    int64_t most_ns = period_ns + SECOND / 10;
    unsampled_ns += left_ns < most_ns ? left_ns : most_ns;
}

int sp_timers_start(int hz, sp_timer_handler *handler, struct sp_error *error)
{
    if (!handle_expiry && pthread_key_create(&exit_key, end_thread) != 0)
        return sp_fail(error, "no thread-specific key is left");
    handle_expiry = handler;
    sp_altstack_prepare();
    if (sp_cpu_clock_choose(error) < 0 || sp_signal_share(handle_signal, error) < 0)
        return -1;
    if (sp_altstack_ensure() < 0)
        return sp_fail(error, "cannot make a signal stack: %m");
    if (!lock_timers())
        return sp_fail(error, "the timers are busy");
    period_ns = SECOND / hz;
    failure = 0;
    start_count++;
    unsampled_ns = 0;
    for (size_t i = 0; i < timer_count; i++)
        arm(timers[i].id, 0);
    time_listed_threads();
    if (!find_timer(gettid()))
        add_timer(gettid());
    bool is_timed = find_timer(gettid()) != NULL;
    sp_signal_lock_release(&lock);
    return is_timed ? 0 : sp_fail(error, "cannot make a timer: %m");
}

void sp_timers_stop(void)
{
    if (!lock_timers())
        return;
    period_ns = 0;
    while (timer_count > 0)
        remove_timer(timers);
    sp_proc_file_close(&thread_folder);
    sp_signal_lock_release(&lock);
}

int sp_timers_failure(void)
{
    return failure;
}

struct start {
    void *(*routine)(void *argument);
    void *argument;
};

static void *start_thread(void *memory)
{
    struct start start = *(struct start *)memory;
    free(memory);
    pthread_setspecific(exit_key, &exit_key);
    renew_own_timer(true);
    return start.routine(start.argument);
}

int sp_hook_create_thread(__typeof__(pthread_create) *create, pthread_t *thread,
                          const pthread_attr_t *attributes, void *(*routine)(void *argument),
                          void *argument)
{
    struct start *start = NULL;
    if (period_ns) {
        SP_OWN_WORK_SCOPE;
        start = malloc(sizeof *start);
    }
    if (!start)
        return create(thread, attributes, routine, argument);
    *start = (struct start){routine, argument};
    int cause = create(thread, attributes, start_thread, start);
    if (cause)
        free(start);
    return cause;
}
