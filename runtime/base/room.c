#include "runtime/base/room.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/quota.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "runtime/base/files.h"

bool sp_room_in_memory(uint64_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory != MAP_FAILED && munmap(memory, size) == 0;
}

static rlim_t soft_limit(int resource)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(resource, &limit);
    return limit.rlim_cur;
}

bool sp_memory_is_limited(void)
{
    return soft_limit(RLIMIT_AS) != RLIM_INFINITY || soft_limit(RLIMIT_DATA) != RLIM_INFINITY;
}

/* The highest numbers are the last to be used, so counting down is quick. */
bool sp_room_for_descriptors(int count)
{
    rlim_t limit = soft_limit(RLIMIT_NOFILE);
    for (int fd = limit < INT_MAX ? (int)limit : INT_MAX; count > 0 && --fd > STDERR_FILENO;)
        count -= fcntl(fd, F_GETFD) < 0;
    return count <= 0;
}

/* Only a real write shows a server's quota, or a folder that is not ours. */
static bool takes_a_file(const char *folder)
{
    char path[PATH_MAX];
    sp_path(path, "%s/.scope-profiler-room-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return false;
    bool is_written = sp_write_at(fd, "", 1, 4095) == 0;
    is_written &= close(fd) == 0;
    unlink(path);
    return is_written;
}

/* A file system that gives a total of 0 files has no limit, or does not tell. */
bool sp_room_in_folder(const char *folder, uint64_t size)
{
    enum { FEW_FILES = 16 };
    struct statvfs disk;
    return statvfs(folder, &disk) == 0 && sp_free_space(folder) >= size &&
           (disk.f_files == 0 || disk.f_favail >= FEW_FILES) && takes_a_file(folder);
}

enum { SYS_QUOTACTL_FD = 443 }; /* from Linux 5.14, with one number on all CPUs */

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* The soft limit counts, since writes fail once it has been passed for long. */
static uint64_t quota_left(int folder, dev_t device, int type, unsigned id)
{
    char path[64];
    struct dqblk quota;
    int command = (int)QCMD((unsigned)Q_GETQUOTA, type);
    snprintf(path, sizeof path, "/dev/block/%u:%u", major(device), minor(device));
    if (syscall(SYS_QUOTACTL_FD, folder, command, id, &quota) < 0 &&
        quotactl(command, path, (int)id, (char *)&quota) < 0)
        return UINT64_MAX;
    uint64_t blocks = quota.dqb_bsoftlimit ? quota.dqb_bsoftlimit : quota.dqb_bhardlimit;
    uint64_t limit = blocks * QIF_DQBLKSIZE;
    return blocks ? limit - least(limit, quota.dqb_curspace) : UINT64_MAX;
}

/* A quota on a project or a file set shows as the size of the disk. */
uint64_t sp_free_space(const char *folder)
{
    uint64_t bytes = UINT64_MAX;
    struct statvfs disk;
    struct stat status;
    int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return bytes;
    if (fstatvfs(fd, &disk) == 0 && disk.f_blocks > 0)
        bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
    if (fstat(fd, &status) == 0) {
        gid_t group = status.st_mode & S_ISGID ? status.st_gid : getegid();
        bytes = least(bytes, quota_left(fd, status.st_dev, USRQUOTA, geteuid()));
        bytes = least(bytes, quota_left(fd, status.st_dev, GRPQUOTA, group));
    }
    close(fd);
    return bytes;
}

bool sp_is_safe_to_map(const char *path)
{
    static const uint32_t kinds[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, TMPFS_MAGIC, RAMFS_MAGIC,
                                     OVERLAYFS_SUPER_MAGIC};
    struct statfs system;
    if (statfs(path, &system) < 0)
        return false;
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if ((uint32_t)system.f_type == kinds[i])
            return true;
    return false;
}
