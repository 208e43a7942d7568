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

static const struct {
    int number;
    void (*handler)(int number);
} protections[] = {
    {SIGTERM, hurry},     {SIGINT, hurry},    {SIGHUP, hurry},    {SIGQUIT, hurry},
    {SIGUSR1, hurry},     {SIGUSR2, hurry},   {SIGXCPU, hurry},   {SIGALRM, SIG_IGN},
    {SIGVTALRM, SIG_IGN}, {SIGPROF, SIG_IGN}, {SIGPIPE, SIG_IGN}, {SIGSEGV, exit_now},
    {SIGABRT, exit_now},  {SIGILL, exit_now}, {SIGFPE, exit_now},
};

enum { PROTECTIONS = sizeof protections / sizeof *protections };

/* Without us the process would be gone by now, so what happens to it meanwhile must not change its
 * exit status: the time limit, or a thread that trips over what the destructors have left. */
static void leave_runs(void *unused)
{
    (void)unused;
    struct sigaction before[PROTECTIONS];
    size_t protected = sp_channels_live > 0 ? PROTECTIONS : 0;
    /* exit() would flush the application's streams only after our work, during which the job may be
     * killed. This is glibc's name for that step: it closes none, and they stay usable. */
    if (ending.is_normal && protected)
        fcloseall();
    if (protected)
        sp_process_raise_limits();
    for (size_t i = 0; i < protected; i++)
        sigaction(protections[i].number,
                  &(struct sigaction){.sa_handler = protections[i].handler, .sa_flags = SA_RESTART},
                  &before[i]);
    sp_launched_conclude(ending.status, ending.is_normal);
    sp_sessions_end(ending.status, ending.is_normal);
    sp_channels_stop();
    sp_counting_stop(ending.is_normal);
    sp_launched_depart();
    /* Where the library was loaded late, the application's destructors are still to come. */
    for (size_t i = 0; i < protected && !sp_launched_member(); i++)
        sigaction(protections[i].number, &before[i], NULL);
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
