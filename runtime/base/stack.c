#include "runtime/base/stack.h"

#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { GUARD_SIZE = 64 << 10 }; /* whole pages on every CPU */

/* It lies above the new stack, since two contexts would not fit on a small one. */
struct call {
    ucontext_t caller, worker;
    void (*work)(void *context);
    void *context;
};

/* makecontext() passes only ints. */
static void start(unsigned high, unsigned low)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    struct call *call = (struct call *)((uintptr_t)high << 32 | low);
    call->work(call->context);
    /* The work may have changed the signal mask for good. */
    pthread_sigmask(SIG_SETMASK, NULL, &call->caller.uc_sigmask);
}

int sp_stack_call(size_t size, void (*work)(void *context), void *context)
{
    size_t total = GUARD_SIZE + size + sizeof(struct call);
    char *memory = mmap(NULL, total, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return -1;
    mprotect(memory, GUARD_SIZE, PROT_NONE);
    struct call *call = (struct call *)(memory + GUARD_SIZE + size);
    call->work = work;
    call->context = context;
    getcontext(&call->worker);
    call->worker.uc_stack = (stack_t){.ss_sp = memory + GUARD_SIZE, .ss_size = size};
    call->worker.uc_link = &call->caller;
    makecontext(&call->worker, (void (*)(void))start, 2, (unsigned)((uintptr_t)call >> 32),
                (unsigned)(uintptr_t)call);
    swapcontext(&call->caller, &call->worker);
    int cause = errno;
    munmap(memory, total);
    errno = cause;
    return 0;
}
