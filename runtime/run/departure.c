#include "runtime/run/departure.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/base/install.h"
#include "runtime/base/process.h"
#include "runtime/run/manifest.h"
#include "runtime/run/marks.h"

/* Each rank starts with its successor, so most meet a present rank after a few steps. */
int sp_ranks_left(const struct sp_run_folder *folder, int after_rank)
{
    int left = 0;
    for (int step = 1; step <= folder->rank_count; step++) {
        enum sp_rank_presence presence =
            sp_rank_presence(folder, (after_rank + step) % folder->rank_count);
        if (presence == SP_RANK_PRESENT)
            return -1;
        left += presence == SP_RANK_LEFT;
    }
    return left;
}

/* The merge must neither be profiled nor take itself for a rank. */
static bool is_withheld(const char *variable)
{
    static const char *const prefixes[] = {"LD_PRELOAD=", "SCOPE_PROFILER_", "OMPI_",
                                           "PMI",         "SLURM_",          "MPI_LOCAL"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (strncmp(variable, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

/* Runs in the parent's memory, so none of the application's signal handlers may. */
static _Noreturn void become(char *const *arguments, char *const *variables, int output_fd,
                             int error_fd)
{
    sigset_t none;
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    /* Where the application has closed its streams, the pipe may have their numbers. */
    output_fd = fcntl(output_fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (error_fd != STDERR_FILENO)
        dup2(error_fd, STDERR_FILENO);
    dup2(output_fd, STDOUT_FILENO);
    execve(arguments[0], arguments, variables);
    for (;;)
        syscall(SYS_exit_group, 127);
}

/* posix_spawn() would allocate, and fork() would run the application's handlers. */
static pid_t spawn(char *const *arguments, int output_fd, int error_fd)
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

    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    // NOLINTBEGIN(clang-analyzer-*fork): the child only prepares to exec
    pid_t child = vfork();
    if (child == 0)
        become(arguments, variables, output_fd, error_fd);
    // NOLINTEND(clang-analyzer-*fork)
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return child;
}

/* The application may reap the child, so success is told by the name that it prints. */
static int merge(struct sp_departure *departure, bool quiet)
{
    const struct sp_run_folder *folder = departure->folder;
    char program[PATH_MAX];
    sp_install_path(program, SP_INSTALL_BIN, "scope-merge");
    const char *arguments[8] = {program, "--print-file", "--run", folder->id};
    size_t count = 4;
    if (quiet)
        arguments[count++] = "-q";
    arguments[count++] = "--";
    arguments[count] = folder->options.output;

    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return -1;
    pid_t child = spawn((char *const *)arguments, ends[1], departure->error_fd);
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    ssize_t length = read(ends[0], departure->file, sizeof departure->file);
    departure->file[length > 0 ? length - 1 : 0] = '\0';
    close(ends[0]);
    close(ends[1]);
    return length > 0 ? 0 : -1;
}

/* A rank that is absent may only be slow to start. If it comes, it is the last. */
static int wait_for_absent_ranks(const struct sp_departure *departure)
{
    enum { PAUSE_MS = 25 };
    const struct sp_run_folder *folder = departure->folder;
    for (int waited_ms = 0;; waited_ms += PAUSE_MS) {
        int left = sp_ranks_left(folder, departure->rank);
        if (left <= 0 || left == folder->rank_count || waited_ms >= departure->grace_ms ||
            sp_run_folder_is_closed(folder))
            return left;
        sp_sleep_ms(PAUSE_MS);
    }
}

static int finish_run(struct sp_departure *departure)
{
    const struct sp_run_folder *folder = departure->folder;
    bool is_written = sp_rank_has_mark(folder, departure->rank, SP_MARK_WRITTEN);
    if (is_written && !sp_run_has_mark(folder, SP_MARK_LATE)) {
        sp_run_folder_remove(folder);
        return 0;
    }
    if (merge(departure, departure->quiet || is_written) < 0) {
        sp_warn("the profile was not written; its journals are kept for: scope-merge %s",
                folder->options.output);
        return -1;
    }
    if (is_written && !departure->quiet)
        sp_warn("added the regions after MPI_Finalize to %s", departure->file);
    return 0;
}

int sp_depart(struct sp_departure *departure)
{
    const struct sp_run_folder *folder = departure->folder;
    int result = sp_run_folder_stage(folder, departure->rank);
    if (result == 0)
        sp_run_folder_remove_local(folder, departure->rank);
    else
        sp_warn("rank %d cannot copy its journals (%m); they stay in %s", departure->rank,
                folder->local);
    if (sp_rank_mark(folder, departure->rank, SP_MARK_LEFT) < 0 && errno != EEXIST) {
        sp_warn("rank %d cannot write to %s: %m", departure->rank, folder->shared);
        return -1;
    }
    int left = wait_for_absent_ranks(departure);
    /* Ranks that leave together all see the same count; one that comes late sees a higher one. */
    char election[32];
    snprintf(election, sizeof election, "merger-%d", left);
    if (left <= 0 || (sp_run_mark(folder, election) < 0 && (errno == EEXIST || errno == ENOENT)) ||
        !sp_manifest_exists(folder))
        return result;
    departure->ranks_left = left;
    return finish_run(departure) < 0 ? -1 : result;
}
