#include "runtime/run/observations.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtime/base/cgroup.h"
#include "runtime/base/files.h"
#include "runtime/base/install.h"
#include "runtime/run/child.h"

static int open_in(const char *base, int rank, int flags)
{
    char path[PATH_MAX];
    sp_rank_path(path, base, rank, SP_OBSERVATIONS_FILE);
    return open(path, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

/* In a container whose first process waits for no orphan, each run of a loop would leave a zombie.
 * So one observer in many is looked for again later. */
static _Atomic int64_t earlier_observer;
static atomic_bool zombies_stay;

static void watch_for_zombies(int64_t observer)
{
    enum { EVERY = 128 };
    static atomic_uint count;
    char text[SP_STAT_SIZE];
    if (count++ % EVERY != 0)
        return;
    sp_process_read(atomic_exchange(&earlier_observer, observer), "stat", text, sizeof text);
    zombies_stay = *sp_stat_field(text, SP_STAT_STATE) == 'Z';
}

/* Under a low limit, the observer might take the place of one of the application's threads. */
bool sp_observer_can_start(void)
{
    enum { AMPLE = 1024 };
    struct rlimit limit;
    return sp_child_can_detach() && !zombies_stay && getrlimit(RLIMIT_NPROC, &limit) == 0 &&
           limit.rlim_cur >= AMPLE && sp_cgroup_process_limit() >= AMPLE;
}

static void note_observer(pid_t pid, void *observations)
{
    ((struct sp_observations *)observations)->observer.pid = pid;
}

void sp_observer_start(const struct sp_run_folder *folder, int rank, int error_fd)
{
    char program[PATH_MAX];
    char path[PATH_MAX];
    char rank_text[16];
    char pid_text[16];
    struct sp_observations observations = {0};
    sp_install_path(program, SP_INSTALL_PLUGINS, SP_OBSERVER_PROGRAM);
    snprintf(rank_text, sizeof rank_text, "%d", rank);
    snprintf(pid_text, sizeof pid_text, "%d", (int)getpid());
    const char *arguments[] = {program, folder->options.output, folder->id, rank_text, pid_text,
                               NULL};
    sp_rank_path(path, folder->local, rank, SP_OBSERVATIONS_FILE);
    if (sp_create_marker(path) < 0)
        return;
    if (sp_observer_can_start())
        sp_child_detach((char *const *)arguments, error_fd, note_observer, &observations);
    if (observations.observer.pid) {
        observations.observer = sp_process_of(observations.observer.pid);
        watch_for_zombies(observations.observer.pid);
    }
    sp_observations_store(folder, rank, &observations, sizeof observations, 0);
}

bool sp_observer_is_lost(const struct sp_run_folder *folder, int rank)
{
    char path[PATH_MAX];
    struct sp_process observer = sp_observations_read(folder, rank).observer;
    sp_rank_path(path, folder->local, rank, SP_OBSERVATIONS_FILE);
    return (!observer.pid || sp_process_liveness(&observer) == SP_DEAD) && sp_exists(path);
}

/* A shorter file has the first fields. */
struct sp_observations sp_observations_read(const struct sp_run_folder *folder, int rank)
{
    struct sp_observations observations = {0};
    int fd = open_in(folder->local, rank, O_RDONLY);
    if (fd < 0 && sp_run_folder_has_local(folder))
        fd = open_in(folder->shared, rank, O_RDONLY);
    if (fd < 0)
        return observations;
    if (pread(fd, &observations, sizeof observations, 0) < 0)
        observations = (struct sp_observations){0};
    close(fd);
    return observations;
}

int sp_observations_store(const struct sp_run_folder *folder, int rank, const void *field,
                          size_t size, size_t offset)
{
    int fd = open_in(folder->local, rank, O_WRONLY);
    if (fd < 0)
        return -1;
    int result = sp_write_at(fd, field, size, (off_t)offset);
    return close(fd) < 0 ? -1 : result;
}

void sp_observer_stop(const struct sp_run_folder *folder, int rank)
{
    struct sp_process observer = sp_observations_read(folder, rank).observer;
    if (observer.pid > 1 && observer.pid != getpid() && sp_process_liveness(&observer) == SP_ALIVE)
        kill((pid_t)observer.pid, SIGKILL);
}
