#include "mpi/writer/file/probe.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/base/install.h"
#include "runtime/base/times.h"
#include "runtime/run/child.h"

bool sp_probe_must_exec;

/* The limit is on CPU time, which a slow file system does not use up. */
void sp_probe_serve(void (*read)(const char *path), const char *path)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (int number = 1; number < SIGRTMIN; number++)
        (void)signal(number, SIG_DFL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {.tv_sec = 1}}, NULL);
    close(STDERR_FILENO);
    read(path);
    (void)!write(STDOUT_FILENO, "read\n", strlen("read\n"));
}

static bool is_withheld(const char *variable)
{
    return strncmp(variable, "LD_PRELOAD=", strlen("LD_PRELOAD=")) == 0;
}

static bool survives_in_program(const char *path)
{
    char program[PATH_MAX];
    char line[PATH_MAX];
    sp_install_path(program, SP_INSTALL_BIN, "scope-merge");
    return sp_child_run((char *[]){program, SP_PROBE_FLAG, (char *)path, NULL}, is_withheld,
                        line) == 0;
}

/* Where no process can be had, the caller takes the risk, which is then only its own. */
static bool survives_in_fork(void (*read_file)(const char *path), const char *path)
{
    int ends[2];
    if (pipe(ends) < 0)
        return true;
    pid_t child = fork();
    if (child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        sp_probe_serve(read_file, path);
        _exit(0);
    }
    close(ends[1]);
    char answer;
    bool has_survived = child < 0 || TEMP_FAILURE_RETRY(read(ends[0], &answer, 1)) == 1;
    close(ends[0]);
    if (child > 0)
        waitpid(child, NULL, 0);
    return has_survived;
}

/* One write looks at the same file several times. */
bool sp_probe_survives(void (*read)(const char *path), const char *path)
{
    static struct stat known;
    static bool verdict;
    struct stat status;
    if (stat(path, &status) < 0)
        return false;
    if (status.st_dev != known.st_dev || status.st_ino != known.st_ino ||
        sp_timespec_ns(status.st_ctim) != sp_timespec_ns(known.st_ctim))
        verdict = sp_probe_must_exec ? survives_in_program(path) : survives_in_fork(read, path);
    known = status;
    return verdict;
}
