#include "runtime/observer/mirroring.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/base/times.h"
#include "runtime/journal/headers.h"
#include "runtime/journal/mirror.h"
#include "runtime/run/node_folder.h"

/* Mirrors a rank's folder on the node for the last time, and removes it. If its run is still there
 * and cannot take the copy, it stays. */
static void sweep_rank(const char *folder)
{
    char path[PATH_MAX];
    char target[PATH_MAX] = "";
    sp_path(path, "%s/" SP_MIRROR_LINK, folder);
    bool is_wanted =
        readlink(path, target, sizeof target - 1) > 0 && (sp_exists(target) || errno != ENOENT);
    if (is_wanted && sp_mirror(folder, target, SP_MIRROR_ALL, NULL) < 0)
        return;
    sp_remove_tree(folder);
    sp_path_parent(path, folder);
    rmdir(path);
    sp_path_parent(path, path);
    rmdir(path);
}

static int may_be_alive(const struct sp_journal_header *header, const char *path, void *context)
{
    (void)path, (void)context;
    return sp_process_liveness(&header->process) != SP_DEAD;
}

/* A rank that is starting has no journal yet, and a merge may be on its way to one that has died.
 */
static int sweep_if_abandoned(const char *name, void *run)
{
    enum { ABANDONED_S = 60 };
    char folder[PATH_MAX];
    struct stat status;
    sp_path(folder, "%s/%s", (const char *)run, name);
    if (strstr(name, "rank-") == name && lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) &&
        time(NULL) - status.st_mtime > ABANDONED_S &&
        sp_headers_visit(folder, may_be_alive, NULL) == 0)
        sweep_rank(folder);
    return 0;
}

static int sweep_run(const char *name, void *parent)
{
    char run[PATH_MAX];
    sp_path(run, "%s/%s", (const char *)parent, name);
    sp_list_folder(run, sweep_if_abandoned, run);
    return 0;
}

static int is_other_run(const char *name, void *own)
{
    return strcmp(name, own) != 0;
}

/* Clears the node of this user's other runs whose observers were killed. That takes a process of
 * its own, since another run's file server may have stalled; one for the node is enough. */
static void sweep_node(const struct sp_run_folder *own)
{
    char parent[PATH_MAX];
    sp_path_parent(parent, own->local);
    if (!sp_node_folder_is_own(parent) ||
        sp_list_folder(parent, is_other_run, basename(own->local)) <= 0)
        return;
    int lock = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0)
        return;
    if (flock(lock, LOCK_EX | LOCK_NB) == 0 && fork() == 0) {
        dup2(STDOUT_FILENO, STDERR_FILENO);
        sp_list_folder(parent, sweep_run, parent);
        _exit(EXIT_SUCCESS);
    }
    close(lock);
}

enum { BUSY_PAUSE_MS = 5, IDLE_PAUSE_MS = 50, FIRST_COPY_MS = 300 };

static int64_t in_ms(int64_t milliseconds)
{
    return sp_clock_ns(CLOCK_MONOTONIC) + milliseconds * 1000000;
}

void sp_mirroring_start(struct sp_mirroring *mirroring, const struct sp_run_folder *folder,
                        int rank)
{
    mirroring->folder = folder;
    sp_rank_path(mirroring->from, folder->local, rank, "");
    sp_rank_path(mirroring->to, folder->shared, rank, "");
    mirroring->next_copy_ns = in_ms(FIRST_COPY_MS + sp_node_folder_copy_period_ms(folder) * rank /
                                                        folder->rank_count / 2);
    sweep_node(folder);
}

static void take_lock(struct sp_mirroring *mirroring)
{
    char path[PATH_MAX];
    sp_path(path, "%s/" SP_OBSERVATIONS_FILE, mirroring->to);
    int fd = open(path, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return;
    fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
    mirroring->lock = fd;
}

static void copy_all(struct sp_mirroring *mirroring)
{
    int64_t cpu_ns = sp_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    int result = sp_mirror(mirroring->from, mirroring->to, SP_MIRROR_ALL, &mirroring->cache);
    if (result >= 0 && !mirroring->lock)
        take_lock(mirroring);
    /* A large journal must not cost more than 1 % of a CPU. */
    int64_t affordable_ms = (sp_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns) / 10000;
    int64_t pause_ms = sp_node_folder_copy_period_ms(mirroring->folder);
    mirroring->next_copy_ns = in_ms(pause_ms > affordable_ms ? pause_ms : affordable_ms);
}

int sp_mirroring_step(struct sp_mirroring *mirroring)
{
    int moved = sp_mirror(mirroring->from, mirroring->to, SP_MIRROR_BULK, &mirroring->cache);
    if (in_ms(0) >= mirroring->next_copy_ns)
        copy_all(mirroring);
    return moved > 0 ? BUSY_PAUSE_MS : IDLE_PAUSE_MS;
}

void sp_mirroring_hurry(struct sp_mirroring *mirroring)
{
    mirroring->next_copy_ns = 0;
}

void sp_mirroring_unlock(struct sp_mirroring *mirroring)
{
    if (mirroring->lock)
        close(mirroring->lock);
    mirroring->lock = 0;
}

void sp_mirroring_finish(struct sp_mirroring *mirroring)
{
    while (sp_headers_show_work(mirroring->from))
        sp_sleep_ms(sp_mirroring_step(mirroring));
    sp_mirroring_unlock(mirroring);
    sweep_rank(mirroring->from);
}
