/* A later handler of SIGBUS, such as faulthandler's or libgfortran's, goes behind the journal's. */
#include <dlfcn.h>

#include "runtime/base/signal_forms.h"
#include "runtime/internal/link.h"

static __typeof__(sigaction) *next_sigaction;
static __typeof__(signal) *next_signal, *next_sysv_signal;

/* Looked up early, since dlsym() is not safe in a signal handler. */
__attribute__((constructor)) static void find_next(void)
{
    *(void **)&next_signal = dlsym(RTLD_NEXT, "signal");
    *(void **)&next_sysv_signal = dlsym(RTLD_NEXT, "__sysv_signal");
    *(void **)&next_sigaction = dlsym(RTLD_NEXT, "sigaction");
}

static int set_action(int number, const struct sigaction *action, struct sigaction *old)
{
    if (!next_sigaction)
        find_next();
    if (number == SIGBUS && sp_library_link() && sp_library.hook_sigaction(number, action, old))
        return 0;
    return next_sigaction(number, action, old);
}

SP_API int sigaction(int sig, const struct sigaction *act, struct sigaction *oact)
{
    return set_action(sig, act, oact);
}

SP_API sighandler_t signal(int sig, sighandler_t handler)
{
    if (!next_sigaction)
        find_next();
    return sig == SIGBUS ? sp_signal_by(set_action, sig, handler, SP_SIGNAL_BSD)
                         : next_signal(sig, handler);
}

// NOLINTNEXTLINE(*reserved-identifier,cert-dcl*): it is libc's
SP_API sighandler_t __sysv_signal(int sig, sighandler_t handler)
{
    if (!next_sigaction)
        find_next();
    return sig == SIGBUS ? sp_signal_by(set_action, sig, handler, SP_SIGNAL_SYSV)
                         : next_sysv_signal(sig, handler);
}

/* libc's other names for the same three. */
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmissing-attributes"
#endif
// NOLINTNEXTLINE(*reserved-identifier,cert-dcl*)
SP_API __typeof__(sigaction) __sigaction __attribute__((alias("sigaction")));
SP_API __typeof__(signal) bsd_signal __attribute__((alias("signal")));
SP_API __typeof__(signal) sysv_signal __attribute__((alias("__sysv_signal")));
