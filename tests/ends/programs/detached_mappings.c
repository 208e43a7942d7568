/* A preload that simulates GPFS for the files in journal folders: read() sees what was stored into
 * a mapping only after msync(). */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

static struct {
    void *address;
    off_t offset;
    int fd;
} mappings[64];
static int mapping_count;

void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
    char link[64];
    char path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    int is_journal = (flags & MAP_SHARED) && readlink(link, path, sizeof path - 1) > 0 &&
                     strcmp(strchrnul(basename(path), '.'), ".journal") == 0;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the system call returns an address
    addr = (void *)syscall(SYS_mmap, addr, len, prot, is_journal ? MAP_PRIVATE : flags, fd, offset);
    if (is_journal) {
        mappings[mapping_count].address = addr;
        mappings[mapping_count].offset = offset;
        mappings[mapping_count++].fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    }
    return addr;
}

int msync(void *addr, size_t len, int flags)
{
    for (int i = 0; i < mapping_count; i++)
        if (mappings[i].address == addr)
            return pwrite(mappings[i].fd, addr, len, mappings[i].offset) < 0 ? -1 : 0;
    return (int)syscall(SYS_msync, addr, len, flags);
}

int statfs(const char *file, struct statfs *buf)
{
    int result = (int)syscall(SYS_statfs, file, buf);
    if (strstr(file, ".journal/"))
        buf->f_type = 0x47504653;
    return result;
}
