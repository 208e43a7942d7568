/* The two meanings of signal(), as actions. Signal-safe. */
#ifndef SP_BASE_SIGNAL_FORMS_H
#define SP_BASE_SIGNAL_FORMS_H

#include <signal.h>

/* A program that is compiled as strict ISO C calls __sysv_signal(). */
enum { SP_SIGNAL_BSD = SA_RESTART, SP_SIGNAL_SYSV = (int)(SA_RESETHAND | SA_NODEFER) };

static inline sighandler_t sp_signal_by(__typeof__(sigaction) *set, int number,
                                        sighandler_t handler, int form)
{
    struct sigaction old;
    if (set(number, &(struct sigaction){.sa_handler = handler, .sa_flags = form}, &old) < 0)
        return SIG_ERR;
    return old.sa_handler;
}

#endif
