#include "mpi/writer/file/archive.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/base/intern.h"
#include "runtime/run/manifest.h"

enum { STEM_SIZE = 64 };

/* Other users list the folder, so its names hold nothing that a shell or terminal acts on. */
static void plain_stem(char stem[STEM_SIZE], const char *output)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-";
    snprintf(stem, STEM_SIZE, "%s", basename(output));
    char *suffix = strrchr(stem, '.');
    if (suffix && strcmp(suffix, ".h5") == 0)
        *suffix = '\0';
    for (char *c = stem; *c; c++)
        if (!strchr(plain, *c))
            *c = '_';
}

/* Each rank has its own idea of when the run began. A later merge has the manifest's. */
static int64_t beginning_of(const struct sp_run_folder *folder)
{
    struct sp_run_folder stated;
    return sp_manifest_read(&stated, folder->shared) == 0 ? stated.created_ns : folder->created_ns;
}

static int name_entry(char path[PATH_MAX], const struct sp_run_folder *folder)
{
    int64_t began_ns = beginning_of(folder);
    char identity[SP_RUN_ID_SIZE + 24];
    snprintf(identity, sizeof identity, "%s %" PRId64, folder->id, began_ns);
    char date[32];
    struct tm utc;
    if (!gmtime_r(&(time_t){began_ns / 1000000000}, &utc) ||
        !strftime(date, sizeof date, "%Y%m%d-%H%M%S", &utc))
        return -1;
    char stem[STEM_SIZE];
    plain_stem(stem, folder->options.output);
    return sp_path(path, "%s/%s-%s-%016" PRIx64 ".h5", folder->options.archive, date, stem,
                   sp_hash(identity, strlen(identity)));
}

/* A folder says that its copies are shared by giving them its group, or by a default ACL. The
 * group's bits are also the mask of that ACL. */
static mode_t mode_for(const char *archive)
{
    const mode_t passes_group = S_ISGID | S_IRGRP;
    struct stat status;
    bool is_shared =
        (stat(archive, &status) == 0 && (status.st_mode & passes_group) == passes_group) ||
        getxattr(archive, "system.posix_acl_default", NULL, 0) > 0;
    return is_shared ? 0640 : 0600;
}

int sp_archive_deposit(const struct sp_draft *draft, const struct sp_run_folder *folder,
                       struct sp_error *error)
{
    char path[PATH_MAX];
    if (name_entry(path, folder) < 0 || sp_make_folders(folder->options.archive) < 0)
        return sp_fail(error, "%m");
    int fd = open(draft->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return sp_fail(error, "%m");
    bool failed = fchmod(fd, mode_for(folder->options.archive)) < 0 || sp_copy_file(fd, path) < 0;
    int result = failed ? sp_fail(error, "%m") : 0;
    close(fd);
    return result;
}
