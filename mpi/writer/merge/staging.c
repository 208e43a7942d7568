#include "mpi/writer/merge/staging.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "mpi/writer/survey.h"
#include "runtime/base/files.h"
#include "runtime/journal/programs.h"
#include "runtime/run/marks.h"

struct staging {
    const struct sp_write_request *request;
    const struct sp_job *task;
    enum sp_stage stage;
    int rank;
    bool failed;
};

/* Whether no process is left that could add to the rank's journals, or move them itself. */
static bool is_over(const struct sp_write_request *request, int number)
{
    struct sp_rank *rank = sp_rank_create(number);
    size_t count = 0;
    const struct sp_program *programs =
        rank ? sp_programs_find(request->folder, rank, false, &count) : NULL;
    bool is_over = count > 0 || request->job_ended;
    for (size_t i = 0; i < count; i++) {
        enum sp_liveness liveness = sp_process_liveness(&programs[i].header.process);
        is_over &= liveness == SP_DEAD ||
                   (liveness == SP_ELSEWHERE && request->job_ended && !programs[i].is_running);
    }
    sp_rank_destroy(rank);
    return is_over;
}

static ino_t identity_of(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 ? status.st_ino : 0;
}

/* A rank that leaves meanwhile brings the file itself, and its copy is the newer. */
static int copy_entry(const char *name, void *context)
{
    const struct staging *staging = context;
    const struct sp_run_folder *folder = staging->request->folder;
    char path[PATH_MAX];
    char copy[PATH_MAX];
    if (staging->stage == SP_STAGE_STATISTICS && sp_has_suffix(name, SP_EVENTS_SUFFIX))
        return 0;
    sp_rank_path(path, folder->local, staging->rank, name);
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? 0 : -1;
    sp_rank_path(path, folder->shared, staging->rank, name);
    sp_path(copy, "%s.copy", path);
    ino_t earlier = identity_of(path);
    int result = sp_copy_file(fd, copy);
    if (result == 0)
        result = identity_of(path) == earlier ? rename(copy, path) : unlink(copy);
    close(fd);
    return result;
}

/* The mark stays until the copy is whole and final, so that no merge elsewhere takes it for that.
 */
static int stage_rank(struct staging *staging)
{
    const struct sp_run_folder *folder = staging->request->folder;
    char path[PATH_MAX];
    /* The rank's observer has brought all but the last seconds. */
    if (folder->node_place)
        return sp_run_folder_stage(folder, staging->rank);
    bool is_final =
        staging->stage != SP_STAGE_STATISTICS && is_over(staging->request, staging->rank);
    sp_rank_mark(folder, staging->rank, SP_MARK_INTERIM);
    sp_rank_path(path, folder->local, staging->rank, "");
    if (sp_list_folder(path, copy_entry, staging) < 0)
        return sp_rank_is_local(folder, staging->rank) ? -1 : 0;
    if (is_final && sp_rank_path(path, folder->shared, staging->rank, SP_MARK_INTERIM) == 0)
        unlink(path);
    if (is_final && staging->stage == SP_STAGE_MOVE)
        sp_run_folder_remove_local(folder, staging->rank);
    return 0;
}

/* The tasks of a node share its ranks out. */
static int stage_entry(const char *name, void *context)
{
    struct staging *staging = context;
    const struct sp_run_folder *folder = staging->request->folder;
    long rank = strncmp(name, "rank-", 5) == 0 ? strtol(name + 5, NULL, 10) : -1;
    if (rank < 0 || rank >= folder->rank_count ||
        rank % staging->task->local_size != staging->task->local_rank)
        return 0;
    staging->rank = (int)rank;
    if (stage_rank(staging) < 0) {
        if (staging->stage != SP_STAGE_STATISTICS)
            sp_warn("cannot copy the journals of rank %ld to %s: %m", rank, folder->shared);
        staging->failed = true;
    }
    return 0;
}

int sp_stage_node(const struct sp_write_request *request, const struct sp_job *task,
                  enum sp_stage stage)
{
    struct staging staging = {.request = request, .task = task, .stage = stage};
    if (!sp_run_folder_is_split(request->folder))
        return 0;
    return sp_list_folder(request->folder->local, stage_entry, &staging) < 0 || staging.failed ? -1
                                                                                               : 0;
}

bool sp_node_has_all_ranks(const struct sp_run_folder *folder)
{
    int rank = 0;
    while (rank < folder->rank_count && sp_rank_is_local(folder, rank))
        rank++;
    return rank == folder->rank_count;
}

bool sp_timeline_is_large(const struct sp_run_folder *folder)
{
    enum { LARGE = 8 << 20 }; /* a million events */
    uint64_t bytes = 0;
    for (int rank = 0; rank < folder->rank_count && bytes < LARGE; rank++) {
        char path[PATH_MAX];
        sp_rank_path(path, sp_rank_is_local(folder, rank) ? folder->local : folder->shared, rank,
                     "");
        bytes += sp_folder_bytes(path, SP_EVENTS_SUFFIX);
    }
    return bytes >= LARGE;
}
