#include "runtime/run/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/journal/headers.h"
#include "runtime/run/manifest.h"
#include "runtime/run/marks.h"
#include "runtime/run/node_folder.h"
#include "runtime/run/observations.h"

/* Goes before the name of a run while it is removed. */
#define TRASH ".removed-"

static const char *const kind_names[] = {[SP_RUN_LAUNCH] = "launch", [SP_RUN_SESSION] = "session"};

int sp_run_folder_locate(struct sp_run_folder *folder)
{
    const struct sp_options *options = &folder->options;
    snprintf(folder->id, sizeof folder->id, "%s.%s.%d", folder->job_key, kind_names[folder->kind],
             folder->sequence);
    if (sp_path(folder->shared, "%s.journal/%s", options->output, folder->id) < 0)
        return -1;
    if (folder->node_place)
        return sp_node_folder_locate(folder);
    if (!options->journal_dir[0])
        return sp_path(folder->local, "%s", folder->shared);
    return sp_path(folder->local, "%s/%s.journal/%s", options->journal_dir,
                   basename(options->output), folder->id);
}

/* Where root is squashed, its files are nobody's. */
bool sp_is_own(const struct stat *status)
{
    enum { NOBODY = 65534 };
    return status->st_uid == geteuid() || (geteuid() == 0 && status->st_uid >= NOBODY);
}

struct newest_search {
    const char *output;
    int64_t created_ns;
    char id[SP_RUN_ID_SIZE];
};

/* A manifest names folders to write to and to remove, so a stranger's is not read. */
static int check_run(const char *path)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return -1;
    if (S_ISDIR(status.st_mode) && (sp_is_own(&status) || geteuid() == 0))
        return 0;
    errno = EACCES;
    return -1;
}

static int read_run(struct sp_run_folder *folder, const char *output, const char *id)
{
    char path[PATH_MAX];
    if (sp_path(path, "%s.journal/%s", output, id) < 0 || check_run(path) < 0 ||
        sp_manifest_read(folder, path) < 0)
        return -1;
    /* Node-local journals are filed under the name that the output had. */
    if (sp_run_folder_locate(folder) < 0)
        return -1;
    /* This node may have had to use another place than the first. */
    for (int tried = 0;
         folder->node_place && tried < SP_NODE_PLACES && !sp_node_folder_exists(folder); tried++) {
        folder->node_place = folder->node_place % SP_NODE_PLACES + 1;
        sp_node_folder_locate(folder);
    }
    sp_path(folder->options.output, "%s", output);
    sp_path(folder->shared, "%s", path);
    return sp_run_folder_has_local(folder) ? 0 : sp_path(folder->local, "%s", path);
}

static bool is_trash(const char *name)
{
    return strncmp(name, TRASH, strlen(TRASH)) == 0;
}

static int consider_newest(const char *name, void *context)
{
    struct newest_search *search = context;
    struct sp_run_folder folder;
    if (!is_trash(name) && strlen(name) < sizeof search->id &&
        read_run(&folder, search->output, name) == 0 && folder.created_ns > search->created_ns) {
        search->created_ns = folder.created_ns;
        memcpy(search->id, name, strlen(name) + 1);
    }
    return 0;
}

int sp_run_folder_open(struct sp_run_folder *folder, const char *output, const char *id,
                       struct sp_error *error)
{
    struct newest_search search = {output, -1, ""};
    if (!id) {
        char parent[PATH_MAX];
        sp_path(parent, "%s.journal", output);
        if (sp_list_folder(parent, consider_newest, &search) < 0 && errno != ENOENT)
            return sp_fail(error, "cannot read %s: %m", parent);
        if (!search.id[0]) {
            errno = ENOENT;
            return sp_fail(error, "there are no journals in %s", parent);
        }
        id = search.id;
    }
    if (read_run(folder, output, id) < 0)
        return sp_fail(error, "cannot read the run %s.journal/%s: %m", output, id);
    return 0;
}

enum sp_rank_presence sp_rank_presence(const struct sp_run_folder *folder, int rank)
{
    if (sp_rank_has_mark(folder, rank, SP_MARK_LEFT))
        return SP_RANK_LEFT;
    return sp_rank_has_mark(folder, rank, "") ? SP_RANK_PRESENT : SP_RANK_ABSENT;
}

struct staging {
    const struct sp_run_folder *folder;
    int rank;
    int cause; /* errno of a failed copy */
};

static int stage_file(const char *name, void *context)
{
    struct staging *staging = context;
    char path[PATH_MAX];
    sp_rank_path(path, staging->folder->local, staging->rank, name);
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    sp_rank_path(path, staging->folder->shared, staging->rank, name);
    if (fd < 0 || sp_copy_file(fd, path) < 0)
        staging->cause = errno;
    if (fd >= 0)
        close(fd);
    return 0;
}

bool sp_run_folder_is_split(const struct sp_run_folder *folder)
{
    struct stat shared;
    struct stat local;
    if (folder->node_place)
        return sp_node_folder_exists(folder);
    return folder->options.journal_dir[0] && stat(folder->local, &local) == 0 &&
           (stat(folder->shared, &shared) < 0 || shared.st_dev != local.st_dev ||
            shared.st_ino != local.st_ino);
}

int sp_run_folder_mirror(const struct sp_run_folder *folder, int rank, enum sp_mirror_parts parts)
{
    char from[PATH_MAX];
    char to[PATH_MAX];
    sp_rank_path(from, folder->local, rank, "");
    sp_rank_path(to, folder->shared, rank, "");
    if (!folder->node_place || !sp_node_folder_exists(folder))
        return 0;
    /* The rank's observer may have finished the work, and removed the folder. */
    return sp_mirror(from, to, parts, NULL) >= 0 || (errno == ENOENT && !sp_exists(from)) ? 0 : -1;
}

int sp_run_folder_stage(const struct sp_run_folder *folder, int rank)
{
    if (folder->node_place)
        return sp_run_folder_mirror(folder, rank, SP_MIRROR_ALL);
    char path[PATH_MAX];
    struct staging staging = {folder, rank, 0};
    sp_rank_path(path, folder->local, rank, "");
    if (!sp_run_folder_is_split(folder) || !sp_exists(path))
        return 0;
    if (sp_list_folder(path, stage_file, &staging) < 0)
        return -1;
    errno = staging.cause;
    return staging.cause ? -1 : 0;
}

bool sp_run_folder_is_closed(const struct sp_run_folder *folder)
{
    return sp_run_has_mark(folder, SP_MARK_CLOSED);
}

/* Removes a run's folder and <output>.journal, each if it is empty. */
static void prune(const char *run)
{
    char parent[PATH_MAX];
    rmdir(run);
    sp_path_parent(parent, run);
    rmdir(parent);
}

static void remove_local(const struct sp_run_folder *folder, int rank)
{
    char path[PATH_MAX];
    sp_observer_stop(folder, rank);
    if (sp_run_folder_is_split(folder) && sp_rank_path(path, folder->local, rank, "") == 0) {
        sp_remove_tree(path);
        prune(folder->local);
    }
}

void sp_run_folder_remove_local(const struct sp_run_folder *folder, int rank)
{
    char path[PATH_MAX];
    sp_rank_path(path, folder->local, rank, "");
    if (folder->kind == SP_RUN_SESSION || !sp_run_folder_is_split(folder) ||
        !sp_headers_show_work(path))
        remove_local(folder, rank);
}

static int is_rank(const char *name, void *context)
{
    (void)context;
    return strncmp(name, "rank-", 5) == 0;
}

void sp_run_folder_withdraw(const struct sp_run_folder *folder, int rank)
{
    char path[PATH_MAX];
    if (!folder->shared[0] || sp_rank_path(path, folder->shared, rank, "") < 0)
        return;
    remove_local(folder, rank);
    sp_remove_tree(path);
    if (sp_list_folder(folder->shared, is_rank, NULL) == 0)
        sp_remove_tree(folder->shared);
    prune(folder->shared);
}

static int locate_trash(char path[PATH_MAX], const struct sp_run_folder *folder)
{
    char parent[PATH_MAX];
    sp_path_parent(parent, folder->shared);
    return sp_path(path, "%s/" TRASH "%s", parent, basename(folder->shared));
}

/* A kill leaves them. If their own process is still removing them, this only helps it. */
static int remove_if_trash(const char *name, void *parent)
{
    char path[PATH_MAX];
    if (is_trash(name) && sp_path(path, "%s/%s", (const char *)parent, name) == 0 &&
        check_run(path) == 0)
        sp_remove_tree(path);
    return 0;
}

void sp_run_folder_remove(const struct sp_run_folder *folder)
{
    /* The manifest goes first, so that a removal cut short leaves nothing that could be merged. */
    sp_manifest_remove(folder);
    if (sp_run_folder_is_split(folder))
        sp_remove_tree(folder->local);
    if (sp_run_folder_has_local(folder))
        prune(folder->local);
    /* The name goes in one step, or a rank's next program would join what is half removed. */
    char trash[PATH_MAX];
    bool is_renamed = locate_trash(trash, folder) == 0 && sp_remove_tree(trash) == 0 &&
                      rename(folder->shared, trash) == 0;
    const char *path = is_renamed ? trash : folder->shared;
    /* A rank that is slow to leave may still add a mark. NFS and FUSE keep a removed file under
     * another name until they have learnt that it is closed. */
    for (int pause_ms = 1; sp_remove_tree(path) < 0 && is_renamed && pause_ms <= 64; pause_ms *= 2)
        sp_sleep_ms(pause_ms);
    char parent[PATH_MAX];
    sp_path_parent(parent, path);
    sp_list_folder(parent, remove_if_trash, parent);
    prune(path);
}

void sp_run_folder_help_to_remove(const struct sp_run_folder *folder, int rank)
{
    char trash[PATH_MAX];
    char path[PATH_MAX];
    if (locate_trash(trash, folder) == 0 && sp_rank_path(path, trash, rank, "") == 0)
        sp_remove_tree(path);
}
