/* A lock for signal handlers. Its holder must not be interrupted by another taker on its thread. */
#ifndef SP_STACKS_LOCK_H
#define SP_STACKS_LOCK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The holder's process, or 0. So a forked child does not wait for its parent's threads. */
typedef atomic_int sp_signal_lock;

static inline bool sp_signal_lock_try(sp_signal_lock *lock)
{
    int process = getpid();
    int holder = *lock;
    return holder != process && atomic_compare_exchange_strong(lock, &holder, process);
}

/* Gives up after seconds, since a holder that was left by longjmp() must not hang the job. */
static inline bool sp_signal_lock_take(sp_signal_lock *lock)
{
    enum { SPINS = 50, NAPS = 20000 };
    for (int attempt = 0; attempt < SPINS + NAPS; attempt++) {
        if (sp_signal_lock_try(lock))
            return true;
        if (attempt >= SPINS)
            syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 50000}, NULL);
    }
    return false;
}

static inline void sp_signal_lock_release(sp_signal_lock *lock)
{
    *lock = 0;
}

#endif
