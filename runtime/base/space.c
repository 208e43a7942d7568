#include "runtime/base/space.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/quota.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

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
