#include "runtime/observer/sweep.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/journal/headers.h"
#include "runtime/journal/mirror.h"
#include "runtime/run/node_folder.h"

void sp_sweep_rank(const char *folder)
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
        sp_sweep_rank(folder);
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

void sp_sweep_node(const struct sp_run_folder *own)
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
