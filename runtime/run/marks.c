#include "runtime/run/marks.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/base/intern.h"

/* Opening the folder makes an NFS client drop what it remembers of missing names. */
static bool exists_now(const char *path)
{
    struct stat status;
    if (lstat(path, &status) == 0)
        return true;
    char parent[PATH_MAX];
    sp_path_parent(parent, path);
    int fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return false;
    close(fd);
    return lstat(path, &status) == 0;
}

int sp_run_mark(const struct sp_run_folder *folder, const char *mark)
{
    char path[PATH_MAX];
    return sp_path(path, "%s/%s", folder->shared, mark) < 0 ? -1 : sp_create_marker(path);
}

int sp_rank_mark(const struct sp_run_folder *folder, int rank, const char *mark)
{
    char path[PATH_MAX];
    return sp_rank_path(path, folder->shared, rank, mark) < 0 ? -1 : sp_create_marker(path);
}

bool sp_run_has_mark(const struct sp_run_folder *folder, const char *mark)
{
    char path[PATH_MAX];
    return sp_path(path, "%s/%s", folder->shared, mark) == 0 && exists_now(path);
}

bool sp_rank_has_mark(const struct sp_run_folder *folder, int rank, const char *mark)
{
    char path[PATH_MAX];
    return sp_rank_path(path, folder->shared, rank, mark) == 0 && exists_now(path);
}

void sp_run_unmark(const struct sp_run_folder *folder, const char *mark)
{
    char path[PATH_MAX];
    sp_path(path, "%s/%s", folder->shared, mark);
    unlink(path);
}

int sp_mark_publish(const char *path, const char *value)
{
    if (symlink(value, path) == 0)
        return 0;
    return errno == EEXIST ? -1 : sp_create_marker(path);
}

int sp_mark_read(const char *path, char *value, size_t size)
{
    ssize_t length = readlink(path, value, size - 1);
    value[length > 0 ? length : 0] = '\0';
    return length < 0 && errno != EINVAL ? -1 : 0;
}

int sp_run_publish(const struct sp_run_folder *folder, const char *mark, const char *value)
{
    char path[PATH_MAX];
    return sp_path(path, "%s/%s", folder->shared, mark) < 0 ? -1 : sp_mark_publish(path, value);
}

int sp_run_read(const struct sp_run_folder *folder, const char *mark, char *value, size_t size)
{
    char path[PATH_MAX];
    if (sp_path(path, "%s/%s", folder->shared, mark) < 0 || !exists_now(path))
        return -1;
    return sp_mark_read(path, value, size);
}

bool sp_run_is_first_to_say(const struct sp_run_folder *folder, const char *text)
{
    char mark[32];
    snprintf(mark, sizeof mark, SP_MARK_CLAIM "text-%016" PRIx64, sp_hash(text, strlen(text)));
    return sp_run_mark(folder, mark) == 0 || errno != EEXIST;
}

void sp_run_warn_once(const struct sp_run_folder *folder, const char *text)
{
    if (folder->rank_count == 1 || sp_run_is_first_to_say(folder, text))
        sp_warn("%s", text);
}
