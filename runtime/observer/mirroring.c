#include "runtime/observer/mirroring.h"

#include <fcntl.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/base/times.h"
#include "runtime/journal/headers.h"
#include "runtime/observer/sweep.h"
#include "runtime/run/node_folder.h"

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
    sp_sweep_node(folder);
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
    sp_sweep_rank(mirroring->from);
}
