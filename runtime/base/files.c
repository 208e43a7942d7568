#include "runtime/base/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int sp_path(char path[PATH_MAX], const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, PATH_MAX, format, arguments);
    va_end(arguments);
    if (length >= 0 && length < PATH_MAX)
        return 0;
    path[0] = '\0';
    errno = ENAMETOOLONG;
    return -1;
}

int sp_path_absolute(char absolute[PATH_MAX], const char *path)
{
    char folder[PATH_MAX];
    if (path[0] == '/')
        return sp_path(absolute, "%s", path);
    if (!getcwd(folder, sizeof folder))
        return -1;
    while (strncmp(path, "./", 2) == 0)
        path += 2;
    return sp_path(absolute, "%s/%s", folder[1] ? folder : "", path);
}

void sp_path_parent(char parent[PATH_MAX], const char *path)
{
    const char *slash = strrchr(path, '/');
    size_t length = slash && slash > path ? (size_t)(slash - path) : 1;
    memmove(parent, path, length);
    parent[length] = '\0';
}

bool sp_has_suffix(const char *name, const char *suffix)
{
    size_t length = strlen(name);
    return length >= strlen(suffix) && strcmp(name + length - strlen(suffix), suffix) == 0;
}

bool sp_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

int sp_create_marker(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0)
        return close(fd);
    return errno == EMFILE ? mknod(path, S_IFREG | 0600, 0) : -1;
}

/* The name is unique among nodes too, where pids repeat. */
static int open_temporary(char temporary[PATH_MAX], const char *path, mode_t mode)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    sp_path(temporary, "%s.%d.%ld.tmp", path, (int)getpid(), now.tv_nsec);
    return open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

static int remove_temporary(const char *temporary, int result)
{
    int saved_errno = errno;
    unlink(temporary);
    errno = saved_errno;
    return result;
}

/* For a file system without hard links. Where it lacks the flag too, the last of a race wins. */
static int rename_unless_taken(const char *from, const char *to)
{
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return 0;
    if (errno != EEXIST && !sp_exists(to))
        return rename(from, to);
    errno = EEXIST;
    return -1;
}

int sp_publish(const char *path, const void *content, size_t size)
{
    char temporary[PATH_MAX];
    int fd = open_temporary(temporary, path, 0600);
    if (fd < 0)
        return -1;
    int result = sp_write_at(fd, content, size, 0);
    if (close(fd) < 0 || result < 0)
        return remove_temporary(temporary, -1);
    result = link(temporary, path);
    /* NFS can report failure for a link that it made, when the reply was lost. */
    struct stat status;
    if (result < 0 && stat(temporary, &status) == 0 && status.st_nlink == 2)
        result = 0;
    if (result < 0 && errno != EEXIST)
        result = rename_unless_taken(temporary, path);
    return remove_temporary(temporary, result);
}

int sp_make_folders(const char *path)
{
    if (mkdir(path, 0777) == 0 || errno == EEXIST)
        return 0;
    char partial[PATH_MAX];
    if (errno != ENOENT || !path[0] || sp_path(partial, "%s/", path) < 0)
        return -1;
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (!sp_exists(partial) && mkdir(partial, 0777) < 0 && errno != EEXIST)
            return -1;
        *slash = '/';
    }
    return 0;
}

/* opendir() would allocate. */
static int list_open_folder(int fd, int (*visit)(const char *name, void *context), void *context)
{
    alignas(struct dirent64) char buffer[4096];
    long size;
    while ((size = syscall(SYS_getdents64, fd, buffer, sizeof buffer)) > 0) {
        for (long at = 0; at < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(buffer + at);
            at += entry->d_reclen;
            if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
                continue;
            int result = visit(entry->d_name, context);
            if (result != 0)
                return result;
        }
    }
    return (int)size;
}

int sp_list_folder(const char *path, int (*visit)(const char *name, void *context), void *context)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    int result = list_open_folder(fd, visit, context);
    close(fd);
    return result;
}

struct sizing {
    const char *folder, *suffix;
    uint64_t bytes;
};

static int add_size(const char *name, void *context)
{
    struct sizing *sizing = context;
    char path[PATH_MAX];
    struct stat status;
    if (sp_has_suffix(name, sizing->suffix) && sp_path(path, "%s/%s", sizing->folder, name) == 0 &&
        lstat(path, &status) == 0)
        sizing->bytes += (uint64_t)status.st_size;
    return 0;
}

uint64_t sp_folder_bytes(const char *path, const char *suffix)
{
    struct sizing sizing = {path, suffix, 0};
    sp_list_folder(path, add_size, &sizing);
    return sizing.bytes;
}

static int remove_entry(const char *name, void *parent_fd)
{
    int parent = *(int *)parent_fd;
    if (unlinkat(parent, name, 0) == 0)
        return 0;
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0) {
        list_open_folder(fd, remove_entry, &fd);
        close(fd);
        unlinkat(parent, name, AT_REMOVEDIR);
    }
    return 0;
}

int sp_remove_tree(const char *path)
{
    remove_entry(path, &(int){AT_FDCWD});
    int cause = errno;
    struct stat status;
    if (lstat(path, &status) < 0)
        return 0;
    errno = cause;
    return -1;
}

ssize_t sp_read_text(const char *path, char *text, size_t size)
{
    text[0] = '\0';
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    size_t length = 0;
    ssize_t count;
    while ((count = TEMP_FAILURE_RETRY(read(fd, text + length, size - 1 - length))) > 0)
        length += (size_t)count;
    close(fd);
    text[length] = '\0';
    return count < 0 ? -1 : (ssize_t)length;
}

int sp_read_at(int fd, void *data, size_t size, off_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(pread(fd, (char *)data + done, size - done, offset + (off_t)done));
        if (count == 0)
            errno = ENODATA;
        if (count <= 0)
            return -1;
        done += (size_t)count;
    }
    return 0;
}

bool sp_size_allowed(uint64_t size)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) < 0 || size <= limit.rlim_cur)
        return true;
    errno = EFBIG;
    return false;
}

int sp_write_at(int fd, const void *data, size_t size, off_t offset)
{
    if (!sp_size_allowed((uint64_t)offset + size))
        return -1;
    for (size_t done = 0; done < size;) {
        ssize_t count = TEMP_FAILURE_RETRY(
            pwrite(fd, (const char *)data + done, size - done, offset + (off_t)done));
        if (count < 0)
            return -1;
        done += (size_t)count;
    }
    return 0;
}

int sp_copy_range(int source, int target, off_t start, off_t end)
{
    if (!sp_size_allowed((uint64_t)(lseek(target, 0, SEEK_CUR) + end - start)))
        return -1;
    for (off_t at = start; at < end;) {
        ssize_t count = TEMP_FAILURE_RETRY(sendfile(target, source, &at, (size_t)(end - at)));
        if (count <= 0)
            return (int)count;
    }
    return 0;
}

int sp_copy_file(int source, const char *path)
{
    char temporary[PATH_MAX];
    struct stat status;
    int fd =
        fstat(source, &status) < 0 ? -1 : open_temporary(temporary, path, status.st_mode & 0666);
    if (fd < 0)
        return -1;
    int result = sp_copy_range(source, fd, 0, status.st_size);
    if (close(fd) < 0 || result < 0 || rename(temporary, path) < 0)
        return remove_temporary(temporary, -1);
    return 0;
}
