/* The start and the end of a process. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/base/stack.h"
#include "runtime/hooks.h"
#include "runtime/lifecycle/counting.h"
#include "runtime/lifecycle/launched.h"
#include "runtime/lifecycle/session.h"
#include "runtime/own_work.h"
#include "runtime/run/child.h"
#include "runtime/tracing.h"

/* The first of Python's options that has it skip our sitecustomize, or 0. */
static char skipping_option(char *const *words)
{
    for (; *words && (*words)[0] == '-' && (*words)[1] && strcmp(*words, "--") != 0; words++) {
        const char *letter = (*words)[1] == '-' ? "" : strpbrk(*words, "EIScmWX");
        if (letter && *letter && strchr("EIS", *letter))
            return *letter;
        if (letter && (*letter == 'c' || *letter == 'm'))
            break;
        bool value_follows =
            (letter && *letter && !letter[1]) || strcmp(*words, "--check-hash-based-pycs") == 0;
        words += value_follows && words[1];
    }
    return 0;
}

/* Warns and leaves a note if `arguments` start a Python that --recursive cannot trace. */
static void report_untraced(char *const *arguments)
{
    const struct sp_participant *participant = sp_launched_participant();
    if (!participant || !sp_options_want_tracing(&participant->folder.options) || !arguments ||
        !arguments[0] || strncmp(basename(arguments[0]), "python", strlen("python")) != 0 ||
        !dlsym(RTLD_DEFAULT, "Py_Initialize"))
        return;
    const char *path = getenv("PYTHONPATH");
    char option = skipping_option(arguments + 1);
    struct sp_error text;
    if (option)
        sp_fail(&text, "python -%c is not traced, since it skips the module that starts tracing",
                option);
    else if (!path || !strstr(path, "/python-startup"))
        sp_fail(&text, "a Python process is not traced, since its PYTHONPATH was replaced");
    else
        return;
    sp_launcher_report(text.text);
}

/* Differs from getpid() in the child of a vfork(), which shares our memory. */
static pid_t own_pid;
static atomic_bool is_ending;

static struct {
    int status;
    bool is_normal;
    atomic_bool is_protected;
} ending;

static void note_pid(void)
{
    own_pid = getpid();
    is_ending = ending.is_protected = false;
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

/* Returns SIG_ERR for a signal that cannot end the process, or is the journal's. */
static sighandler_t protection_for(int number)
{
    switch (number) {
    case SIGTERM:
    case SIGINT:
    case SIGHUP:
    case SIGQUIT:
    case SIGUSR1:
    case SIGUSR2:
    case SIGXCPU:
        return hurry;
    case SIGSEGV:
    case SIGABRT:
    case SIGILL:
    case SIGFPE:
    case SIGTRAP:
        return exit_now;
    case SIGALRM:
    case SIGVTALRM:
    case SIGPROF:
    case SIGPIPE:
    case SIGIO:
    case SIGPWR:
        return SIG_IGN;
    default:
        return number >= SIGRTMIN ? SIG_IGN : SIG_ERR;
    }
}

/* Another thread, such as a watchdog, has called exit() or _exit(). */
static void yield_to_first_exit(int status, void *context)
{
    (void)status, (void)context;
    if (ending.is_protected)
        exit_now(0);
}

/* Without us the process would be gone by now, so what happens to it meanwhile must not change its
 * exit status: the time limit, or a thread that trips over what the destructors have left. */
static void leave_runs(void *unused)
{
    (void)unused;
    struct sigaction before[NSIG];
    bool has_runs = sp_channels_live > 0;
    /* exit() would flush the application's streams only after our work, during which the job may be
     * killed. This is glibc's name for that step: it closes none, and they stay usable. */
    if (has_runs && ending.is_normal) {
        fcloseall();
        on_exit(yield_to_first_exit, NULL);
    }
    if (has_runs)
        sp_process_raise_limits();
    ending.is_protected = has_runs;
    for (int number = 1; has_runs && number < NSIG; number++) {
        struct sigaction action = {.sa_handler = protection_for(number), .sa_flags = SA_RESTART};
        if (action.sa_handler != SIG_ERR)
            sigaction(number, &action, &before[number]);
    }
    sp_launched_conclude(ending.status, ending.is_normal);
    sp_sessions_end(ending.status, ending.is_normal);
    sp_channels_stop();
    sp_counting_stop(ending.is_normal);
    sp_launched_depart();
    ending.is_protected = false;
    /* Where the library was loaded late, the application's destructors are still to come. */
    for (int number = 1; has_runs && !sp_launched_participant() && number < NSIG; number++)
        if (protection_for(number) != SIG_ERR)
            sigaction(number, &before[number], NULL);
}

static void end_process(int status, bool is_normal)
{
    if (getpid() != own_pid)
        return;
    if (atomic_exchange(&is_ending, true)) {
        yield_to_first_exit(status, NULL);
        return;
    }
    SP_OWN_WORK_SCOPE;
    ending.status = status & 0xff;
    ending.is_normal = is_normal;
    if (sp_stack_call(SP_STACK_LARGE, leave_runs, NULL) < 0)
        sp_stack_call(SP_STACK_SMALL, leave_runs, NULL);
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

static void join_launched_run(void *arguments)
{
    if (sp_launched_start())
        report_untraced((char **)arguments);
}

/* Registered before main(), the handler runs after the application's own and after the destructors
 * of its libraries, any of which may have regions or finalize MPI. glibc gives a
 * constructor the arguments of main(). The priority puts it before all that opens a run. */
__attribute__((constructor(102))) static void start_process(int count, char **arguments)
{
    (void)count;
    SP_OWN_WORK_SCOPE;
    note_pid();
    pthread_atfork(NULL, NULL, note_pid);
    on_exit(end_normally, NULL);
    sp_stack_call(SP_STACK_SMALL, join_launched_run, (void *)arguments);
}
