#include "runtime/stacks/proc_file.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

void sp_proc_file_close(struct sp_proc_file *file)
{
    int fd = sp_descriptor_get(&file->kept);
    if (fd >= 0)
        syscall(SYS_close, fd);
    *file = (struct sp_proc_file){0};
}

int sp_proc_file_get(struct sp_proc_file *file, const char *path)
{
    int fd = file->pid == getpid() ? sp_descriptor_get(&file->kept) : -1;
    if (fd >= 0 && lseek(fd, 0, SEEK_SET) == 0)
        return fd;
    sp_proc_file_close(file);
    file->pid = getpid();
    fd = (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    /* Under a low limit on descriptors it cannot be kept, and is opened each time. */
    if (fd < 0 || sp_descriptor_keep(&file->kept, fd) < 0)
        return fd;
    syscall(SYS_close, fd);
    return file->kept.fd;
}

void sp_proc_file_put(const struct sp_proc_file *file, int fd)
{
    if (fd >= 0 && !(file->kept.fd && fd == file->kept.fd))
        syscall(SYS_close, fd);
}
