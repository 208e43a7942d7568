/* The start and the end of a process. */
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/hooks.h"
#include "runtime/life/counting.h"
#include "runtime/life/launched.h"
#include "runtime/life/session.h"
#include "runtime/record/shelter.h"

/* Differs from getpid() in the child of a vfork(), which shares our memory. */
static pid_t own_pid;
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

static void end_process(int status, bool is_normal)
{
    if (getpid() != own_pid || is_on_signal_stack() || atomic_exchange(&is_ending, true))
        return;
    struct sp_shelter shelter = sp_shelter_enter();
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
    note_pid();
    pthread_atfork(NULL, NULL, note_pid);
    on_exit(end_normally, NULL);
    sp_launched_start();
    sp_shelter_leave(shelter);
}
