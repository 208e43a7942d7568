/* A preload that gives the profile's temporary file a file system that is not at hand: one without
 * fallocate(), as NFS 3 and older Lustre are. DISK_FAULT adds one of these:
 *   quota  the free space cannot be seen
 *   loss   large writes of anything but zeros succeed, and are lost
 *   death  such a write kills the process */
#include <aio.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

static bool is_draft(int fd)
{
    char link[64];
    char path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/draft-");
}

static bool has_fault(const char *name)
{
    const char *fault = getenv("DISK_FAULT");
    return fault && strcmp(fault, name) == 0;
}

int fallocate(int fd, int mode, off_t offset, off_t len)
{
    if (!is_draft(fd))
        return REAL(fallocate)(fd, mode, offset, len);
    errno = EOPNOTSUPP;
    return -1;
}

int fstatvfs(int fildes, struct statvfs *buf)
{
    int result = REAL(fstatvfs)(fildes, buf);
    if (has_fault("quota"))
        buf->f_bavail = 1U << 30;
    return result;
}

static bool is_lost(int fd, const void *data, size_t size)
{
    static const char zeros[64];
    if (size <= 100000 || memcmp(data, zeros, sizeof zeros) == 0 || !is_draft(fd))
        return false;
    if (has_fault("death"))
        (void)raise(SIGKILL);
    return has_fault("loss");
}

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    return is_lost(fd, buf, n) ? (ssize_t)n : REAL(pwrite)(fd, buf, n, offset);
}

/* Open MPI's collective writes come this way, from a buffer of its own. */
int aio_write(struct aiocb *aiocbp)
{
    void *data = (void *)aiocbp->aio_buf;
    if (is_lost(aiocbp->aio_fildes, data, aiocbp->aio_nbytes))
        memset(data, 0, aiocbp->aio_nbytes);
    return REAL(aio_write)(aiocbp);
}
