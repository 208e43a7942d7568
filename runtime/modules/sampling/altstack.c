#include "runtime/modules/sampling/altstack.h"

#include <elf.h>
#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "runtime/modules/memory/pages.h"
#include "runtime/own_work.h"
#include "runtime/stacks/lock.h"

/* Large, because the application's handlers with SA_ONSTACK run on it too. Only the pages in use
 * take memory. */
enum { STACK_SIZE = 1 << 20, GUARD_SIZE = 64 << 10, MAX_STACKS = 1 << 14, PROBES = 8 };

/* A thread can get a signal up to its last instruction, so its stack is never unmapped. It goes to
 * a later thread instead. */
static struct {
    _Atomic pid_t tid;
    void *start;
} stacks[MAX_STACKS];
static atomic_size_t stack_count;

static size_t least_size; /* of a stack of the application's; 0 until it is prepared */

/* What the application believes the thread to have, while it has ours. A size of 0 is none. */
static SP_FAST_TLS stack_t replaced;
static SP_FAST_TLS bool is_sampled;

/* libc's function may lead back here. */
static int exchange(const stack_t *stack, stack_t *old)
{
    return (int)syscall(SYS_sigaltstack, stack, old);
}

/* The tid of the thread that has this stack, or NULL if the stack is not ours. */
static _Atomic pid_t *owner_of(const stack_t *stack)
{
    for (size_t i = 0; stack->ss_size == STACK_SIZE && i < stack_count; i++)
        if (stacks[i].start == stack->ss_sp)
            return &stacks[i].tid;
    return NULL;
}

static void *add_stack(pid_t tid)
{
    char *memory = stack_count < MAX_STACKS ? sp_pages_map_stack(GUARD_SIZE, STACK_SIZE) : NULL;
    if (!memory)
        return NULL;
    stacks[stack_count].tid = tid;
    stacks[stack_count].start = memory;
    stack_count++;
    return memory;
}

static void *find_or_add_stack(pid_t tid)
{
    static size_t next_probe;
    for (size_t i = 0; i < stack_count; i++)
        if (stacks[i].tid == tid)
            return stacks[i].start;
    for (size_t probe = 0; probe < PROBES && probe < stack_count; probe++) {
        size_t i = next_probe++ % stack_count;
        if (syscall(SYS_tgkill, getpid(), stacks[i].tid, 0) < 0 && errno == ESRCH) {
            stacks[i].tid = tid;
            return stacks[i].start;
        }
    }
    return add_stack(tid);
}

/* Changes `stack` into the calling thread's stack of ours. */
static bool replace(stack_t *stack)
{
    static sp_signal_lock lock;
    static SP_FAST_TLS volatile bool is_inside;
    void *start = NULL;
    if (is_inside)
        return false;
    is_inside = true;
    if (sp_signal_lock_take(&lock)) {
        start = find_or_add_stack(gettid());
        sp_signal_lock_release(&lock);
    }
    is_inside = false;
    if (!start)
        return false;
    replaced = *stack;
    *stack = (stack_t){.ss_sp = start, .ss_size = STACK_SIZE};
    return true;
}

/* A local array of the caller's is often still registered after its function has returned. */
static bool is_local_array(const stack_t *stack)
{
    return (uintptr_t)stack->ss_sp - (uintptr_t)__builtin_frame_address(0) < 16 << 10;
}

static void adopt_stack_in_child(void)
{
    stack_t stack;
    _Atomic pid_t *owner = exchange(NULL, &stack) == 0 ? owner_of(&stack) : NULL;
    if (owner)
        *owner = gettid();
}

void sp_altstack_prepare(void)
{
    /* Linux tells the size of a frame from 5.14. Before, it is at most that with AVX-512. */
    enum { FRAME_SIZE_KEY = 51, OLD_FRAME_SIZE = 3632 };
    if (least_size)
        return;
    size_t frame_size = getauxval(FRAME_SIZE_KEY);
    /* A sample may come on top of a handler of the application's, and both need room to work. */
    least_size = 3 * (frame_size ? frame_size : OLD_FRAME_SIZE);
    pthread_atfork(NULL, NULL, adopt_stack_in_child);
}

static int ensure(bool has_just_been_set)
{
    stack_t stack;
    if (exchange(NULL, &stack) < 0)
        return -1;
    bool is_fit = stack.ss_size >= least_size && !(has_just_been_set && is_local_array(&stack));
    if (is_fit || (stack.ss_flags & SS_ONSTACK))
        return 0;
    if (replace(&stack))
        return exchange(&stack, NULL);
    errno = ENOMEM;
    return -1;
}

int sp_altstack_ensure(void)
{
    is_sampled = true;
    return ensure(false);
}

/* sigreturn() sets the stack that the context names, unless the thread is on the present one. */
void sp_altstack_ensure_on_return(ucontext_t *interrupted)
{
    is_sampled = true;
    if (interrupted->uc_stack.ss_size == 0)
        replace(&interrupted->uc_stack);
}

static void hide_ours(stack_t *stack)
{
    if (!owner_of(stack))
        return;
    int in_use = stack->ss_flags & SS_ONSTACK;
    *stack = replaced;
    stack->ss_flags = replaced.ss_size ? replaced.ss_flags | in_use : SS_DISABLE;
}

/* The kernel judges the arguments. No signal may come before the thread has a fit stack again. */
int sp_hook_sigaltstack(const stack_t *wanted, stack_t *old)
{
    const uint64_t all = UINT64_MAX;
    uint64_t before;
    bool is_change = wanted && is_sampled;
    if (is_change)
        syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, &before, sizeof all);
    int result = exchange(wanted, old);
    if (result == 0 && old)
        hide_ours(old);
    if (is_change && result == 0) {
        SP_OWN_WORK_SCOPE;
        ensure(true);
    }
    if (is_change)
        syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof all);
    return result;
}
