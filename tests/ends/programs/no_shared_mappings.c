/* A preload that simulates a file system which refuses shared mappings, as some FUSE and DVS
 * mounts do, for the files in journal folders. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    char link[64];
    char path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if ((flags & MAP_SHARED) && readlink(link, path, sizeof path - 1) > 0 &&
        strstr(path, ".journal/")) {
        errno = ENODEV;
        return MAP_FAILED;
    }
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the system call returns an address
    return (void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset);
}
