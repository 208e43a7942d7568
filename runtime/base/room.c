#include "runtime/base/room.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/base/space.h"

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
