#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "counters/helper/channel.h"
#include "runtime/base/files.h"
#include "runtime/base/install.h"
#include "runtime/base/times.h"

enum { SLICE_MS = 20, START_LIMIT_MS = 30000, CALL_LIMIT_MS = 10000, STACK_SIZE = 256 << 10 };

struct spawn {
    char *const *arguments, *const *environment;
    posix_spawn_file_actions_t actions;
    pid_t pid;
    int error;
};

/* By glibc's other name for it. ThreadSanitizer takes clone() for a fork, and then dies. */
extern __typeof__(clone) plain_clone __asm__("__clone");

static int spawn_and_leave(void *argument)
{
    struct spawn *spawn = argument;
    spawn->error = posix_spawn(&spawn->pid, spawn->arguments[0], &spawn->actions, NULL,
                               spawn->arguments, spawn->environment);
    return 0;
}

/* A child would turn up in the application's wait() and its SIGCHLD handler. So a go-between that
 * has no exit signal starts the helper and orphans it. No fork handler runs, and no memory is
 * copied. */
static void spawn_orphan(struct spawn *spawn, char *stack)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t between = plain_clone(spawn_and_leave, stack + STACK_SIZE, CLONE_VM | CLONE_VFORK, spawn);
    if (between < 0)
        spawn->error = errno;
    else
        waitpid(between, NULL, __WCLONE);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* Without our variables, the helper is not itself profiled. The strings are not copied. */
static char **helper_environment(void)
{
    size_t count = 0;
    while (environ && environ[count])
        count++;
    char **copy = (char **)calloc(count + 1, sizeof *copy);
    for (size_t i = 0, kept = 0; copy && i < count; i++)
        if (strncmp(environ[i], "SCOPE_PROFILER_", strlen("SCOPE_PROFILER_")) != 0)
            copy[kept++] = environ[i];
    return copy;
}

/* Returns the helper's pid. */
static pid_t spawn_helper(char *program, char *plugin, int channel_fd)
{
    char **environment = helper_environment();
    char *stack = malloc(STACK_SIZE);
    struct spawn spawn = {
        .arguments = (char *[]){program, plugin, NULL},
        .environment = environment,
        .error = ENOMEM,
    };
    if (environment && stack && posix_spawn_file_actions_init(&spawn.actions) == 0) {
        int failed = posix_spawn_file_actions_adddup2(&spawn.actions, channel_fd, SP_CHANNEL_FD);
        for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
            failed |= posix_spawn_file_actions_addopen(&spawn.actions, fd, "/dev/null", O_RDWR, 0);
        if (!failed)
            spawn_orphan(&spawn, stack);
        posix_spawn_file_actions_destroy(&spawn.actions);
    }
    free(stack);
    free((void *)environment);
    errno = spawn.error;
    return spawn.error ? -1 : spawn.pid;
}

/* Maps and locks the file through an open file of its own, which only the mapping keeps. */
static struct sp_channel *map_channel(int shared_fd)
{
    char path[PATH_MAX];
    struct sp_channel *channel = MAP_FAILED;
    if (!sp_size_allowed(sizeof *channel) || ftruncate(shared_fd, sizeof *channel) < 0)
        return NULL;
    sp_path(path, "/proc/self/fd/%d", shared_fd);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    if (flock(fd, LOCK_EX) == 0)
        channel = mmap(NULL, sizeof *channel, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    if (channel == MAP_FAILED)
        return NULL;
    madvise(channel, sizeof *channel, MADV_DONTFORK);
    sem_init(&channel->asked, 1, 0);
    sem_init(&channel->answered, 1, 0);
    channel->client = getpid();
    return channel;
}

static void hang_up(struct sp_helper *helper)
{
    if (helper->channel)
        munmap(helper->channel, sizeof *helper->channel);
    helper->channel = NULL;
}

int sp_helper_open(struct sp_helper *helper, const char *plugin, struct sp_error *error)
{
    char program[PATH_MAX];
    char file[PATH_MAX];
    char path[PATH_MAX];
    *helper = (struct sp_helper){.pid = -1, .cpu = -1};
    sp_install_path(program, SP_INSTALL_PLUGINS, "counter-helper");
    sp_path(file, "%s.so", plugin);
    if (sp_install_path(path, SP_INSTALL_PLUGINS, file) < 0 || !sp_exists(path))
        return sp_fail(error, "not part of this installation");
    int fd = memfd_create("scope-profiler-counters", MFD_CLOEXEC);
    if (fd >= 0 && (helper->channel = map_channel(fd)))
        helper->pid = spawn_helper(program, path, fd);
    if (helper->pid < 0) {
        sp_fail(error, "cannot start its helper process: %m");
        hang_up(helper);
    }
    if (fd >= 0)
        close(fd);
    return helper->channel ? 0 : -1;
}

static bool is_dead(const struct sp_helper *helper)
{
    if (helper->channel->has_begun)
        return sp_process_liveness(&helper->channel->helper) == SP_DEAD;
    return kill(helper->pid, 0) < 0;
}

static bool wait_one_slice(sem_t *semaphore)
{
    struct timespec end = sp_deadline_in_ms(SLICE_MS);
    return TEMP_FAILURE_RETRY(sem_timedwait(semaphore, &end)) == 0;
}

/* Slices are counted, not clock time, so that suspending the job does not use up the limit. */
static int await_answer(struct sp_helper *helper, int limit_ms, struct sp_error *error)
{
    for (int waited = 0; waited < limit_ms; waited += SLICE_MS) {
        if (wait_one_slice(&helper->channel->answered))
            return 0;
        if (is_dead(helper) && sem_trywait(&helper->channel->answered) < 0)
            return sp_fail(error, "the library gave up or crashed");
    }
    return sp_fail(error, "no answer within %d s", limit_ms / 1000);
}

int sp_helper_call(struct sp_helper *helper, enum sp_command command, struct sp_error *error)
{
    struct sp_channel *channel = helper->channel;
    if (!channel)
        return sp_fail(error, "its helper process has ended");
    bool is_slow = command == SP_COMMAND_DESCRIBE || command == SP_COMMAND_START ||
                   command == SP_COMMAND_START_MARKERS;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    channel->command = command;
    sem_post(&channel->asked);
    int result = await_answer(helper, is_slow ? START_LIMIT_MS : CALL_LIMIT_MS, error);
    if (result < 0)
        hang_up(helper);
    else if (channel->result < 0)
        result = sp_fail(error, "%s", channel->error.text);
    pthread_setcancelstate(cancel_state, NULL);
    return result;
}

void sp_helper_draw_near(struct sp_helper *helper)
{
    int cpu = sched_getcpu();
    /* The pid of a helper that has died may be another process's by now. */
    if (helper->channel && cpu != helper->cpu && cpu >= 0 && getsid(helper->pid) == helper->pid) {
        sp_bind_to_cpu(helper->pid, cpu);
        helper->cpu = cpu;
    }
}

void sp_helper_close(struct sp_helper *helper)
{
    struct sp_error ignored;
    sp_helper_call(helper, SP_COMMAND_STOP, &ignored);
    hang_up(helper);
}
