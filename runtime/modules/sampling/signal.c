#include "runtime/modules/sampling/signal.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's struct sigaction. */
struct action {
    sp_signal_handler *handler;
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

static sp_signal_handler *glibc_handler, *timer_handler;

static void dispatch(int number, siginfo_t *info, void *interrupted)
{
    bool is_ours = info->si_code == SI_TIMER || info->si_code == SI_QUEUE;
    (is_ours ? timer_handler : glibc_handler)(number, info, interrupted);
}

static int exchange(const struct action *action, struct action *old)
{
    return (int)syscall(SYS_rt_sigaction, SP_SAMPLE_SIGNAL, action, old, sizeof action->mask);
}

static void *do_nothing(void *nothing)
{
    return nothing;
}

/* glibc installs its handler with the first thread, which would replace ours. */
static int have_glibc_install(void)
{
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 20);
    int cause = pthread_create(&thread, &attributes, do_nothing, NULL);
    if (cause == EINVAL) /* thread-local variables fill that stack */
        cause = pthread_create(&thread, NULL, do_nothing, NULL);
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return (errno = cause ? cause : pthread_join(thread, NULL)) ? -1 : 0;
}

int sp_signal_share(sp_signal_handler *handler, struct sp_error *error)
{
    struct action action;
    if (exchange(NULL, &action) < 0)
        return sp_fail(error, "%m");
    if (action.handler == dispatch)
        return 0;
    bool had_threads = action.flags & SA_SIGINFO;
    if (!had_threads && (have_glibc_install() < 0 || exchange(NULL, &action) < 0))
        return sp_fail(error, "cannot start a thread: %m");
    if (!(action.flags & SA_SIGINFO))
        return sp_fail(error, "the C library is not glibc");
    glibc_handler = action.handler;
    timer_handler = handler;
    action.handler = dispatch;
    action.flags |= SA_RESTART | SA_ONSTACK;
    /* No handler of the application's may jump out of ours. The journal needs SIGBUS. */
    action.mask = ~(UINT64_C(1) << (SIGBUS - 1) | UINT64_C(1) << (SIGSEGV - 1));
    return exchange(&action, NULL) < 0 ? sp_fail(error, "%m") : 0;
}
