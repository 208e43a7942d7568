/* The start and the end of a process. */
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "runtime/hooks.h"
#include "runtime/life/counting.h"
#include "runtime/life/launched.h"
#include "runtime/life/session.h"
#include "runtime/record/shelter.h"

/* Differs from getpid() in the child of a vfork(), which shares our memory. */
static pid_t own_pid;
/* Has the large stack. A forked child, which may have a thread's, has none with this id. */
static pid_t first_tid;
static atomic_bool is_ending;

static void note_pid(void)
{
    own_pid = getpid();
    is_ending = false;
}

/* Such a stack has no room for the work of leaving. scope-merge can still make the profile. */
static bool is_on_signal_stack(void)
{
    stack_t stack;
    return sigaltstack(NULL, &stack) == 0 && (stack.ss_flags & SS_ONSTACK);
}

static void leave_runs(int status, int is_normal)
{
    /* exit() would flush it only after the merge, during which the job may be killed. */
    if (is_normal && sp_channels_live > 0 && ftrylockfile(stdout) == 0) {
        fflush(stdout);
        funlockfile(stdout);
    }
    sp_launched_conclude(status & 0xff, is_normal);
    sp_sessions_end(status & 0xff, is_normal);
    sp_channels_stop();
    sp_counting_stop(is_normal);
    sp_launched_depart();
}

/* A thread's own stack may be too small as well. */
static void leave_runs_on_new_stack(int status, bool is_normal)
{
    enum { STACK_SIZE = 1 << 20 };
    static ucontext_t caller;
    static ucontext_t leaver;
    void *stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED || getcontext(&leaver) < 0)
        return;
    leaver.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
    leaver.uc_link = &caller;
    makecontext(&leaver, (void (*)(void))leave_runs, 2, status, is_normal);
    swapcontext(&caller, &leaver);
}

static void end_process(int status, bool is_normal)
{
    if (getpid() != own_pid || is_on_signal_stack() || atomic_exchange(&is_ending, true))
        return;
    struct sp_shelter shelter = sp_shelter_enter();
    if (gettid() == first_tid)
        leave_runs(status, is_normal);
    else
        leave_runs_on_new_stack(status, is_normal);
    sp_shelter_leave(shelter);
}

static void end_normally(int status, void *context)
{
    (void)context;
    end_process(status, true);
}

void sp_hook_exiting(int status)
{
    end_process(status, false);
}

/* Registered before main(), the handler runs after the application's own and after the destructors
 * of its libraries, any of which may have regions or finalize MPI. */
__attribute__((constructor)) static void start_process(void)
{
    struct sp_shelter shelter = sp_shelter_enter();
    first_tid = gettid();
    note_pid();
    pthread_atfork(NULL, NULL, note_pid);
    on_exit(end_normally, NULL);
    sp_launched_start();
    sp_shelter_leave(shelter);
}
