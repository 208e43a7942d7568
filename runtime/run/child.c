#include "runtime/run/child.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/base/error.h"

struct child {
    char *const *arguments, *const *variables;
    int output_fd, error_fd;
};

/* Runs in the application's memory, so none of its signal handlers may. */
static _Noreturn void become(const struct child *child)
{
    sigset_t none;
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    /* Where the application has closed its streams, the pipe may have their numbers. */
    int output_fd = fcntl(child->output_fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    dup2(child->error_fd >= 0 ? child->error_fd : open("/dev/null", O_WRONLY), STDERR_FILENO);
    dup2(output_fd, STDOUT_FILENO);
    execve(child->arguments[0], child->arguments, child->variables);
    for (;;)
        syscall(SYS_exit_group, 127);
}

/* A process that execs signals its parent when it ends. This one does not exec, and has no exit
 * signal. posix_spawn() would allocate. */
static int go_between(void *child)
{
    // NOLINTBEGIN(clang-analyzer-*fork): the child only prepares to exec
    pid_t pid = vfork();
    if (pid == 0)
        become(child);
    // NOLINTEND(clang-analyzer-*fork)
    if (pid > 0)
        syscall(SYS_wait4, pid, NULL, 0, NULL);
    return 0;
}

static int go_directly(void *child)
{
    become(child);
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

static void run_to_end(struct child *child)
{
    enum { STACK_SIZE = 256 << 10 };
    char *stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED)
        return;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t between = has_thread_sanitizer() || is_under_valgrind()
                        ? clone(go_directly, stack + STACK_SIZE, 0, child)
                        : clone(go_between, stack + STACK_SIZE, CLONE_VM, child);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    /* The two share errno, so only a lack of the child ends the waiting early. */
    while (between > 0 && waitpid(between, NULL, __WALL) < 0 && kill(between, 0) == 0)
        continue;
    munmap(stack, STACK_SIZE);
}

int sp_child_run(char *const *arguments, bool (*is_withheld)(const char *variable),
                 char line[PATH_MAX])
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

    struct child child = {arguments, variables, .error_fd = sp_error_stream()};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return -1;
    child.output_fd = ends[1];
    run_to_end(&child);
    ssize_t length = read(ends[0], line, PATH_MAX);
    line[length > 0 ? length - 1 : 0] = '\0';
    close(ends[0]);
    close(ends[1]);
    return length > 0 ? 0 : -1;
}
