#include "runtime/own_work.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

SP_FAST_TLS struct sp_thread_flags sp_thread_flags;

struct sp_own_work sp_own_work_begin(void)
{
    struct sp_own_work work = {.flags = sp_thread_flags, .saved_errno = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &work.cancel_state);
    memset(&sp_thread_flags, true, sizeof sp_thread_flags);
    /* The compiler takes it that malloc() reads no variable of ours. */
    atomic_signal_fence(memory_order_seq_cst);
    return work;
}

void sp_own_work_end(const struct sp_own_work *work)
{
    atomic_signal_fence(memory_order_seq_cst);
    sp_thread_flags = work->flags;
    pthread_setcancelstate(work->cancel_state, &(int){0});
    errno = work->saved_errno;
}
