#include "runtime/journal/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/journal/guard.h"

enum { LARGEST_SLAB_SIZE = 64 << 20 };

/* No descriptor is kept, since the application may close it. */
static int open_file(struct sp_store *store, bool create)
{
    int flags = O_RDWR | O_NOFOLLOW | O_CLOEXEC | (create ? O_CREAT | O_EXCL : 0);
    int fd = open(store->path, flags, 0600);
    struct stat status;
    if (fd >= 0 && create && fstat(fd, &status) == 0) {
        store->inode = status.st_ino;
        /* The mapping holds the lock until the process ends, which other nodes can then tell.
         * On GPFS they would not see a flock(). */
        fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
    }
    return fd;
}

/* The disk space is reserved, so that touching a page cannot fail for lack of it. */
static char *map_file(struct sp_store *store, size_t offset, size_t size)
{
    int fd = sp_size_allowed(offset + size) ? open_file(store, offset == 0) : -1;
    if (fd < 0)
        return MAP_FAILED;
    char *memory = MAP_FAILED;
    int cause;
    while ((cause = posix_fallocate(fd, (off_t)offset, (off_t)size)) == EINTR)
        continue;
    if (cause == 0) {
        memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
        cause = errno;
    }
    if (memory == MAP_FAILED && offset == 0)
        unlink(store->path);
    close(fd);
    errno = cause;
    return memory;
}

/* It has at least `size` bytes, and doubles the file. */
static int add_slab(struct sp_store *store, size_t size)
{
    int count = store->slab_count;
    if (count == SP_MAX_SLABS)
        return -1;
    size_t page = (size_t)getpagesize();
    struct sp_slab slab = {MAP_FAILED, (size + page - 1) / page * page, 0};
    if (count > 0) {
        const struct sp_slab *last = &store->slabs[count - 1];
        slab.offset = last->offset + last->size;
        size_t doubling = slab.offset < LARGEST_SLAB_SIZE ? slab.offset : LARGEST_SLAB_SIZE;
        slab.size = slab.size > doubling ? slab.size : doubling;
    }
    if (!store->detour && (slab.memory = map_file(store, slab.offset, slab.size)) == MAP_FAILED)
        store->detour = errno;
    if (slab.memory == MAP_FAILED)
        slab.memory =
            mmap(NULL, slab.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (slab.memory == MAP_FAILED)
        return -1;
    if (!store->detour)
        sp_guard_add(slab.memory, slab.size, &store->detour);
    /* Reading ahead would only zero pages that may never be used. */
    madvise(slab.memory, slab.size, MADV_RANDOM);
    store->slabs[count] = slab;
    store->slab_count = count + 1;
    store->used = 0;
    if (count == 0) /* other threads read it without a lock */
        store->header = (struct sp_journal_header *)slab.memory;
    store->header->size = slab.offset + slab.size;
    if (store->detour)
        store->header->flags |= SP_JOURNAL_IN_MEMORY;
    return 0;
}

int sp_store_open(struct sp_store *store, const char *path, size_t first_size)
{
    memset(store, 0, sizeof *store);
    sp_path(store->path, "%s", path);
    if (add_slab(store, first_size) < 0)
        return -1;
    store->used = sizeof *store->header;
    store->is_mapped = !store->detour;
    return 0;
}

void sp_store_close(struct sp_store *store)
{
    for (int i = atomic_exchange(&store->slab_count, 0); i-- > 0;) {
        sp_guard_remove(store->slabs[i].memory);
        munmap(store->slabs[i].memory, store->slabs[i].size);
    }
    store->header = NULL;
}

void sp_store_detach(struct sp_store *store)
{
    for (const struct sp_slab *slab = store->slabs; slab < store->slabs + store->slab_count;
         slab++) {
        size_t size = slab->size;
        void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (copy != MAP_FAILED && mremap(memcpy(copy, slab->memory, size), size, size,
                                         MREMAP_MAYMOVE | MREMAP_FIXED, slab->memory) == MAP_FAILED)
            munmap(copy, size);
    }
}

static struct sp_block *take(struct sp_store *store, size_t size, uint64_t *offset)
{
    const struct sp_slab *slab = &store->slabs[store->slab_count - 1];
    struct sp_block *block = (struct sp_block *)(slab->memory + store->used);
    if (offset)
        *offset = slab->offset + store->used;
    block->size = (uint32_t)size;
    store->used += size;
    return block;
}

void *sp_store_allocate(struct sp_store *store, size_t size, uint64_t *offset)
{
    size = (size + SP_BLOCK_ALIGNMENT - 1) / SP_BLOCK_ALIGNMENT * SP_BLOCK_ALIGNMENT;
    if (size > SP_MAX_BLOCK_SIZE)
        return NULL;
    size_t room = store->slabs[store->slab_count - 1].size - store->used;
    if (size > room) {
        if (room > 0)
            take(store, room, NULL);
        if (add_slab(store, size) < 0)
            return NULL;
    }
    return take(store, size, offset);
}

const struct sp_block *sp_store_next_block(const struct sp_store *store,
                                           const struct sp_block *previous)
{
    const struct sp_slab *slab = store->slabs;
    const struct sp_slab *end = slab + store->slab_count;
    size_t offset = sizeof *store->header;
    if (previous) {
        while ((uintptr_t)previous - (uintptr_t)slab->memory >= slab->size)
            slab++;
        offset = (size_t)((const char *)previous - slab->memory) + previous->size;
    }
    if (slab < end && offset >= slab->size) {
        slab++;
        offset = 0;
    }
    if (slab == end)
        return NULL;
    const struct sp_block *block = (const struct sp_block *)(slab->memory + offset);
    size_t size = block->size;
    return size > 0 && size % SP_BLOCK_ALIGNMENT == 0 && size <= slab->size - offset ? block : NULL;
}

bool sp_store_is_on_disk(const struct sp_store *store)
{
    struct stat status;
    return !store->detour && stat(store->path, &status) == 0 && status.st_ino == store->inode;
}

/* The copy ends with the last block. */
static int write_slabs(const struct sp_store *store, int fd)
{
    int count = store->slab_count;
    size_t used = store->used;
    for (int i = 0; i < count; i++) {
        const struct sp_slab *slab = &store->slabs[i];
        size_t size = i == count - 1 && used < slab->size ? used : slab->size;
        if (sp_write_at(fd, slab->memory, size, (off_t)slab->offset) < 0)
            return -1;
    }
    uint64_t size = store->slabs[count - 1].offset + used;
    return sp_write_at(fd, &size, sizeof size, offsetof(struct sp_journal_header, size));
}

int sp_store_save(const struct sp_store *store, const char *path)
{
    char temporary[PATH_MAX];
    sp_path(temporary, "%s.%d.tmp", path, (int)gettid());
    int fd = open(temporary, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return -1;
    int result = write_slabs(store, fd);
    if (close(fd) == 0 && result == 0 && rename(temporary, path) == 0)
        return 0;
    int cause = errno;
    unlink(temporary);
    errno = cause;
    return -1;
}

const void *sp_store_at(const struct sp_store *store, uint64_t offset)
{
    for (const struct sp_slab *slab = store->slabs; slab < store->slabs + store->slab_count; slab++)
        if (offset - slab->offset < slab->size)
            return slab->memory + (offset - slab->offset);
    return NULL;
}

void sp_store_sync(const struct sp_store *store)
{
    for (int i = 0; i < store->slab_count; i++)
        msync(store->slabs[i].memory, store->slabs[i].size, MS_SYNC);
}
