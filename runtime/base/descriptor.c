#include "runtime/base/descriptor.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/files.h"

/* fstat() would make NFS write back the file's dirty pages. */
struct sp_descriptor sp_descriptor_identify(int fd)
{
    struct statx status;
    if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &status) < 0)
        return (struct sp_descriptor){0};
    return (struct sp_descriptor){fd, (uint64_t)status.stx_dev_major << 32 | status.stx_dev_minor,
                                  status.stx_ino};
}

int sp_descriptor_keep(struct sp_descriptor *kept, int fd)
{
    /* Past 63 the kernel must grow the table, which stalls a threaded process for milliseconds. */
    enum { OUT_OF_THE_WAY = 48 };
    int duplicate = fcntl(fd, F_DUPFD_CLOEXEC, OUT_OF_THE_WAY);
    if (duplicate < 0)
        return -1;
    *kept = sp_descriptor_identify(duplicate);
    if (kept->fd)
        return 0;
    close(duplicate);
    return -1;
}

int sp_descriptor_get(const struct sp_descriptor *kept)
{
    if (!kept->fd)
        return -1;
    struct sp_descriptor now = sp_descriptor_identify(kept->fd);
    return now.fd && now.device == kept->device && now.inode == kept->inode ? kept->fd : -1;
}

void sp_descriptor_close(struct sp_descriptor *kept)
{
    int fd = sp_descriptor_get(kept);
    if (fd >= 0)
        close(fd);
    *kept = (struct sp_descriptor){0};
}

unsigned sp_descriptors_hold_standard(void)
{
    unsigned held = 0;
    int fd;
    /* Reading or writing such a descriptor fails as it does on a closed one. */
    while ((fd = open("/", O_PATH | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
        held |= 1U << fd;
    if (fd >= 0)
        close(fd);
    return held;
}

void sp_descriptors_release_standard(unsigned held)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (held >> fd & 1)
            close(fd);
}

static int find_highest(const char *name, void *context)
{
    int *highest = context;
    int fd = (int)strtol(name, NULL, 10);
    *highest = fd > *highest ? fd : *highest;
    return 0;
}

void sp_descriptors_close_inherited(int last_kept)
{
    int highest = last_kept;
    sp_list_folder("/proc/self/fd", find_highest, &highest);
    for (int fd = last_kept + 1; fd <= highest; fd++)
        close(fd);
}
