#include "runtime/run/node_folder.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/base/room.h"
#include "runtime/journal/mirror.h"

/* Not $TMPDIR, which applications fill and empty, and which a later merge would not know. */
static const char *const places[1 + SP_NODE_PLACES] = {NULL, "/dev/shm", "/tmp"};

int sp_node_folder_locate(struct sp_run_folder *folder)
{
    return sp_path(folder->local, "%s/scope-profiler-%u/%016" PRIx64 "-%s",
                   places[folder->node_place], geteuid(), folder->output_hash, folder->id);
}

/* One file server takes the copies of all ranks, so they come less often the more they are. */
int sp_node_folder_copy_period_ms(const struct sp_run_folder *folder)
{
    enum { SHORTEST = 1000, LONGEST = 8000 };
    if (!folder->node_place)
        return 0;
    return SHORTEST + folder->rank_count < LONGEST ? SHORTEST + folder->rank_count : LONGEST;
}

bool sp_node_folder_is_own(const char *path)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return false;
    errno = EPERM;
    return S_ISDIR(status.st_mode) && status.st_uid == geteuid() && !(status.st_mode & 077);
}

bool sp_node_folder_exists(const struct sp_run_folder *folder)
{
    char parent[PATH_MAX];
    sp_path_parent(parent, folder->local);
    return sp_node_folder_is_own(parent) && sp_exists(folder->local);
}

static bool has_made(const char *path)
{
    return mkdir(path, 0700) == 0 || errno == EEXIST;
}

int sp_node_folder_make(const struct sp_run_folder *folder, int rank)
{
    char parent[PATH_MAX];
    char path[PATH_MAX];
    char target[PATH_MAX];
    sp_path_parent(parent, folder->local);
    sp_rank_path(path, folder->local, rank, "");
    /* A rank that leaves removes the outer folders once they are empty. */
    for (int attempt = 0; !(has_made(parent) && sp_node_folder_is_own(parent) &&
                            has_made(folder->local) && has_made(path));
         attempt++)
        if (errno != ENOENT || attempt == 32)
            return -1;
    sp_rank_path(path, folder->local, rank, SP_MIRROR_LINK);
    sp_rank_path(target, folder->shared, rank, "");
    return symlink(target, path) == 0 || errno == EEXIST ? 0 : -1;
}

static bool try_place(struct sp_run_folder *folder, int rank, int place, uint64_t room)
{
    char path[PATH_MAX];
    folder->node_place = place;
    if (!sp_is_safe_to_map(places[place]) || sp_free_space(places[place]) < room ||
        sp_node_folder_locate(folder) < 0)
        return false;
    /* What is there is from a killed run whose name has come free. */
    if (sp_node_folder_exists(folder) && sp_rank_path(path, folder->local, rank, "") == 0)
        sp_remove_tree(path);
    return sp_node_folder_make(folder, rank) == 0;
}

/* MPI needs /dev/shm too, so a place is preferred of which a stall would take only a little. */
void sp_node_folder_choose(struct sp_run_folder *folder, int rank, int ranks_on_node)
{
    uint64_t backlog =
        (uint64_t)SP_MIRROR_BACKLOG * (uint64_t)(ranks_on_node > 1 ? ranks_on_node : 1);
    const uint64_t rooms[] = {20 * backlog, backlog / 2};
    for (size_t i = 0; i < sizeof rooms / sizeof *rooms; i++)
        for (int place = 1; place <= SP_NODE_PLACES; place++)
            if (try_place(folder, rank, place, rooms[i]))
                return;
    folder->node_place = 0;
    memcpy(folder->local, folder->shared, sizeof folder->local);
}
