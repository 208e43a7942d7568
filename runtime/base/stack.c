#include "runtime/base/stack.h"

#include <errno.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum { GUARD_SIZE = 64 << 10 }; /* whole pages on every CPU */

/* It lies above the new stack, since two contexts would not fit on a small one. */
struct call {
    ucontext_t caller, worker;
    void (*work)(void *context);
    void *context;
    volatile bool is_done;
    stack_t signal_stack;
    uint64_t mask; /* the signals that the work has blocked */
};

/* The system calls are made directly, since libc hides the sampler's signal and stack. */
static void set_mask(uint64_t mask, uint64_t *before)
{
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, before, sizeof mask);
}

/* If the caller is on its signal stack, the kernel takes that to be free once we have left it, and
 * would write the next signal over the caller's frames. So the new stack takes its place.
 * makecontext() passes only ints. */
static void start(unsigned high, unsigned low)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    struct call *call = (struct call *)((uintptr_t)high << 32 | low);
    if (call->signal_stack.ss_flags & SS_ONSTACK)
        syscall(SYS_sigaltstack, &call->worker.uc_stack, NULL);
    set_mask(call->mask, NULL);
    call->work(call->context);
    set_mask(UINT64_MAX, &call->mask);
    call->is_done = true;
}

void sp_stack_restore_signal_stack(const stack_t *before)
{
    stack_t stack = *before;
    stack.ss_flags &= ~SS_ONSTACK;
    if (before->ss_flags & SS_ONSTACK)
        syscall(SYS_sigaltstack, &stack, NULL);
}

/* With swapcontext(), AddressSanitizer would print a warning in the application's name. */
static void call_on(char *stack, size_t size, void (*work)(void *context), void *context)
{
    struct call *volatile call = (struct call *)(stack + size);
    call->work = work;
    call->context = context;
    call->is_done = false;
    set_mask(UINT64_MAX, &call->mask);
    syscall(SYS_sigaltstack, NULL, &call->signal_stack);
    getcontext(&call->worker);
    call->worker.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    call->worker.uc_link = &call->caller;
    makecontext(&call->worker, (void (*)(void))start, 2, (unsigned)((uintptr_t)call >> 32),
                (unsigned)(uintptr_t)call);
    getcontext(&call->caller);
    if (!call->is_done)
        setcontext(&call->worker);
    sp_stack_restore_signal_stack(&call->signal_stack);
    set_mask(call->mask, NULL);
}

/* A process that has used up its address space must still be able to leave its run. */
static int call_on_reserve(size_t size, void (*work)(void *context), void *context)
{
    static alignas(64) char reserve[SP_STACK_SMALL + sizeof(struct call)];
    static atomic_bool is_taken;
    if (size > SP_STACK_SMALL || atomic_exchange(&is_taken, true))
        return -1;
    call_on(reserve, SP_STACK_SMALL, work, context);
    is_taken = false;
    return 0;
}

int sp_stack_call(size_t size, void (*work)(void *context), void *context)
{
    int cause = errno;
    size_t total = GUARD_SIZE + size + sizeof(struct call);
    char *memory = mmap(NULL, total, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (memory != MAP_FAILED)
        mprotect(memory, GUARD_SIZE, PROT_NONE);
    errno = cause;
    if (memory == MAP_FAILED)
        return call_on_reserve(size, work, context);
    call_on(memory + GUARD_SIZE, size, work, context);
    cause = errno;
    munmap(memory, total);
    errno = cause;
    return 0;
}
