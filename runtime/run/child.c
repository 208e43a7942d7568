#include "runtime/run/child.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/base/error.h"
#include "runtime/base/process.h"

enum { SYS_PIDFD_OPEN = 434 }; /* from Linux 5.3, with one number on all CPUs */

enum { STACK_SIZE = 64 << 10 }; /* for the go-between and the child together */

struct child {
    char *const *arguments, *const *variables;
    int output_fd, error_fd;
    void (*started)(pid_t pid, void *context); /* if set, the program is not waited for */
    void *context;
    pid_t caller;
};

/* The process that waits for the program, while there is one. */
static _Atomic pid_t waiter;
static atomic_bool is_hurried;

static int duplicate_or_null(int fd)
{
    /* Where the application has closed its streams, `fd` may have one of their numbers. */
    return fcntl(fd >= 0 ? fd : open("/dev/null", O_WRONLY | O_CLOEXEC), F_DUPFD_CLOEXEC,
                 STDERR_FILENO + 1);
}

/* Runs in the application's memory, so none of its signal handlers may. A program that outlives its
 * caller starts with all signals blocked, since those that end the job are not meant for it. */
static int become(void *context)
{
    const struct child *child = context;
    sigset_t none;
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigemptyset(&none);
    if (child->started)
        setsid();
    else
        sigprocmask(SIG_SETMASK, &none, NULL);
    /* The application may have left no descriptor free. */
    for (int fd = 0; fd < 16; fd++)
        if (fd != child->output_fd && fd != child->error_fd)
            close(fd);
    open("/dev/null", O_RDWR);
    int output_fd = duplicate_or_null(child->output_fd);
    dup2(duplicate_or_null(child->error_fd), STDERR_FILENO);
    dup2(output_fd, STDOUT_FILENO);
    /* The caller may have ended by the time that the program could ask for this. */
    int pidfd = child->started ? (int)syscall(SYS_PIDFD_OPEN, child->caller, 0) : -1;
    if (pidfd > STDERR_FILENO)
        dup2(pidfd, STDIN_FILENO);
    execve(child->arguments[0], child->arguments, child->variables);
    return 127;
}

/* A process that execs signals its parent when it ends. This one does not exec, and has no exit
 * signal. posix_spawn() would allocate. */
static int go_between(void *context)
{
    const struct child *child = context;
    sp_process_raise_limits();
    /* AddressSanitizer's vfork() takes it that the caller is on its thread's own stack. */
    alignas(64) char stack[STACK_SIZE / 2];
    pid_t pid = clone(become, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, context);
    if (pid > 0 && child->started)
        child->started(pid, child->context);
    else if (pid > 0 && !is_hurried)
        syscall(SYS_wait4, pid, NULL, 0, NULL);
    return 0;
}

/* ThreadSanitizer takes every clone() for a fork, and dies if the memory is shared after all. */
static bool has_thread_sanitizer(void)
{
    // NOLINTNEXTLINE(*reserved-identifier,cert-dcl*): its name
    extern void __tsan_init(void) __attribute__((weak, visibility("default")));
    return __tsan_init != NULL;
}

/* Valgrind ends a program that shares its memory with anything but a thread. */
static bool is_under_valgrind(void)
{
    const char *preloaded = getenv("LD_PRELOAD");
    return preloaded && strstr(preloaded, "/vgpreload_core-");
}

static bool can_share_memory(void)
{
    return !has_thread_sanitizer() && !is_under_valgrind();
}

/* The stack is a part of the caller's, which waits meanwhile. */
static void run_to_end(struct child *child, bool (*is_withheld)(const char *variable))
{
    size_t count = 0;
    while (environ && environ[count])
        count++;
    char *variables[count + 1];
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!is_withheld(environ[i]))
            variables[kept++] = environ[i];
    variables[kept] = NULL;
    child->variables = variables;

    alignas(64) char stack[STACK_SIZE];
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t between = can_share_memory() ? clone(go_between, stack + sizeof stack, CLONE_VM, child)
                                       : clone(become, stack + sizeof stack, 0, child);
    waiter = between;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    /* The two share errno, so only a lack of the child ends the waiting early. */
    while (between > 0 && waitpid(between, NULL, __WALL) < 0 && kill(between, 0) == 0)
        continue;
    waiter = 0;
    child->variables = NULL;
}

int sp_child_run(char *const *arguments, bool (*is_withheld)(const char *variable),
                 char line[PATH_MAX])
{
    struct child child = {arguments, .error_fd = sp_error_stream()};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return -1;
    child.output_fd = ends[1];
    run_to_end(&child, is_withheld);
    ssize_t length = read(ends[0], line, PATH_MAX);
    line[length > 0 ? length - 1 : 0] = '\0';
    close(ends[0]);
    close(ends[1]);
    return length > 0 ? 0 : -1;
}

static bool is_preload(const char *variable)
{
    return strncmp(variable, "LD_PRELOAD=", strlen("LD_PRELOAD=")) == 0;
}

/* An orphan goes to the nearest process that has asked for them, or else to the first of all. */
static bool adopts_orphans(void)
{
    int is_subreaper = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
    return is_subreaper || getpid() == 1;
}

bool sp_child_can_detach(void)
{
    return can_share_memory() && !adopts_orphans();
}

void sp_child_detach(char *const *arguments, int error_fd,
                     void (*started)(pid_t pid, void *context), void *context)
{
    struct child child = {arguments, NULL, -1, error_fd, started, context, getpid()};
    run_to_end(&child, is_preload);
}

void sp_child_hurry(void)
{
    is_hurried = true;
    pid_t pid = waiter;
    if (pid > 0)
        kill(pid, SIGKILL);
}
