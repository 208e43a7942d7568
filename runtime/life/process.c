/* The start and the end of a process. */
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/base/stack.h"
#include "runtime/hooks.h"
#include "runtime/life/counting.h"
#include "runtime/life/launched.h"
#include "runtime/life/session.h"
#include "runtime/record/shelter.h"
#include "runtime/run/child.h"

/* Differs from getpid() in the child of a vfork(), which shares our memory. */
static pid_t own_pid;
static atomic_bool is_ending;

static struct {
    int status;
    bool is_normal;
} ending;

static void note_pid(void)
{
    own_pid = getpid();
    is_ending = false;
}

static void hurry(int number)
{
    (void)number;
    int saved_errno = errno;
    sp_child_hurry();
    errno = saved_errno;
}

static void exit_now(int number)
{
    (void)number;
    syscall(SYS_exit_group, ending.status);
}

/* Without us the process would be gone by now, so what happens to it meanwhile must not change its
 * exit status: the time limit, or a thread that trips over what the destructors have left. */
static void protect_exit_status(void)
{
    static const int requests[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGXCPU};
    static const int timers[] = {SIGALRM, SIGVTALRM, SIGPROF, SIGPIPE};
    static const int faults[] = {SIGSEGV, SIGABRT, SIGILL, SIGFPE};
    for (size_t i = 0; i < sizeof requests / sizeof *requests; i++)
        sigaction(requests[i], &(struct sigaction){.sa_handler = hurry, .sa_flags = SA_RESTART},
                  NULL);
    for (size_t i = 0; i < sizeof timers / sizeof *timers; i++)
        sigaction(timers[i], &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigaction(faults[i], &(struct sigaction){.sa_handler = exit_now}, NULL);
}

static void leave_runs(void *unused)
{
    (void)unused;
    /* exit() would flush the application's streams only after our work, during which the job may be
     * killed. This is glibc's name for that step: it closes none, and they stay usable. */
    if (ending.is_normal && sp_channels_live > 0)
        fcloseall();
    if (sp_channels_live > 0) {
        protect_exit_status();
        sp_process_raise_limits();
    }
    sp_launched_conclude(ending.status, ending.is_normal);
    sp_sessions_end(ending.status, ending.is_normal);
    sp_channels_stop();
    sp_counting_stop(ending.is_normal);
    sp_launched_depart();
}

static void end_process(int status, bool is_normal)
{
    if (getpid() != own_pid || atomic_exchange(&is_ending, true))
        return;
    struct sp_shelter shelter = sp_shelter_enter();
    ending.status = status & 0xff;
    ending.is_normal = is_normal;
    if (sp_stack_call(SP_STACK_LARGE, leave_runs, NULL) < 0)
        sp_stack_call(SP_STACK_SMALL, leave_runs, NULL);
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

static void join_launched_run(void *unused)
{
    (void)unused;
    sp_launched_start();
}

/* Registered before main(), the handler runs after the application's own and after the destructors
 * of its libraries, any of which may have regions or finalize MPI. */
__attribute__((constructor)) static void start_process(void)
{
    struct sp_shelter shelter = sp_shelter_enter();
    note_pid();
    pthread_atfork(NULL, NULL, note_pid);
    on_exit(end_normally, NULL);
    sp_stack_call(SP_STACK_SMALL, join_launched_run, NULL);
    sp_shelter_leave(shelter);
}
