#include "runtime/journal/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "runtime/base/files.h"

static int descriptor(struct sp_spool *spool)
{
    int fd = sp_descriptor_get(&spool->file);
    if (fd >= 0)
        return fd;
    fd = open(spool->path, O_RDWR | O_NOFOLLOW | O_CLOEXEC | (spool->size ? 0 : O_CREAT), 0600);
    if (fd < 0)
        return -1;
    int result = sp_descriptor_keep(&spool->file, fd);
    int cause = errno;
    close(fd);
    errno = cause;
    return result < 0 ? -1 : spool->file.fd;
}

/* Fills the file up to the next piece, in the same write. Returns false if that was not done. */
static bool append_with_filler(struct sp_spool *spool, int fd, void *chunk, size_t size)
{
    static uint64_t zeros[SP_SPOOL_PIECE / sizeof(uint64_t)];
    struct sp_chunk filler = {.lane = SP_FILLER_CHUNK};
    size_t gap = -(spool->size + size + sizeof filler) % SP_SPOOL_PIECE;
    size_t total = size + sizeof filler + gap;
    /* Short chunks put the file out of step, and getting back in step must stay cheap. */
    bool is_worth_it = size > SP_SPOOL_PIECE / 2 && spool->filled + gap < (spool->size + size) / 16;
    if (!is_worth_it || !sp_size_allowed(spool->size + total))
        return false;
    filler.words = gap / sizeof *zeros;
    filler.checksum = sp_chunk_checksum(&filler, zeros);
    struct iovec parts[] = {{chunk, size}, {&filler, sizeof filler}, {zeros, gap}};
    if (pwritev(fd, parts, 3, (off_t)spool->size) != (ssize_t)total)
        return false;
    spool->size += total;
    spool->filled += total - size;
    return true;
}

int sp_spool_append(struct sp_spool *spool, struct sp_window_block *window)
{
    size_t size = sizeof window->chunk + window->chunk.words * sizeof *window->words;
    window->chunk.checksum = sp_chunk_checksum(&window->chunk, window->words);
    char *chunk = (char *)window + offsetof(struct sp_window_block, chunk);
    int fd = descriptor(spool);
    if (fd >= 0 && append_with_filler(spool, fd, chunk, size))
        return 0;
    if (fd < 0 || sp_write_at(fd, chunk, size, (off_t)spool->size) < 0)
        return -1;
    spool->size += size;
    return 0;
}

uint64_t sp_spool_backlog(const struct sp_spool *spool)
{
    struct stat status;
    int fd = sp_descriptor_get(&spool->file);
    return fd >= 0 && fstat(fd, &status) == 0 ? (uint64_t)status.st_blocks * 512 : 0;
}

void sp_spool_restore(struct sp_spool *spool)
{
    int fd = sp_descriptor_get(&spool->file);
    if (fd >= 0 && !sp_exists(spool->path) && sp_copy_file(fd, spool->path) == 0)
        sp_descriptor_close(&spool->file);
}

void sp_spool_sync(const struct sp_spool *spool)
{
    /* Closing any descriptor flushes a network file system, and costs a local one nothing. */
    int fd = sp_descriptor_get(&spool->file);
    if (fd >= 0 && (fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) >= 0)
        close(fd);
}

void sp_spool_cut(struct sp_spool *spool, uint64_t bytes)
{
    uint64_t size = spool->size > bytes ? spool->size - bytes : 0;
    if (truncate(spool->path, (off_t)size) == 0)
        spool->size = size;
}
