/* The mapped half of a journal: memory that is also a file, handed out in blocks that never move.
 * Where the file cannot be made, grown or mapped, plain memory takes its place until it is saved.
 *
 * The caller serialises sp_store_allocate(). The other functions take no lock and use no heap. */
#ifndef SP_JOURNAL_STORE_H
#define SP_JOURNAL_STORE_H

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

#include "runtime/journal/format.h"

enum { SP_MAX_SLABS = 64, SP_MAX_BLOCK_SIZE = sizeof(struct sp_window_block) };

struct sp_slab {
    char *memory;
    size_t size, offset; /* in the file */
};

struct sp_store {
    struct sp_journal_header *header;
    char path[PATH_MAX];
    ino_t inode;
    bool is_mapped; /* at least its first slab */
    struct sp_slab slabs[SP_MAX_SLABS];
    atomic_int slab_count;
    size_t used;       /* of the last slab */
    atomic_int detour; /* 0, or the errno for which some of the memory is not the file */
};

/* Creates the file, of `first_size` bytes, with a header that has only its size filled in. Fails
 * only for lack of memory. */
int sp_store_open(struct sp_store *store, const char *path, size_t first_size);

/* Unmaps it. The file stays. */
void sp_store_close(struct sp_store *store);

/* Puts a private copy in place of the mapping, so that the file is no longer in use. */
void sp_store_detach(struct sp_store *store);

/* Returns a zeroed block of at least `size` bytes, which readers skip until it is published, or
 * NULL. `offset` may be NULL. */
void *sp_store_allocate(struct sp_store *store, size_t size, uint64_t *offset);

static inline void sp_block_publish(struct sp_block *block, uint32_t type)
{
    atomic_store_explicit(&block->type, type, memory_order_release);
}

/* Steps through the blocks, published or not: NULL gives the first, and follows the last. Like
 * sp_store_allocate(), the caller serialises it. */
const struct sp_block *sp_store_next_block(const struct sp_store *store,
                                           const struct sp_block *previous);

/* Whether the file is still there, and holds all of the memory. */
bool sp_store_is_on_disk(const struct sp_store *store);

/* Writes a copy of the memory to `path`, which appears whole or not at all. */
int sp_store_save(const struct sp_store *store, const char *path);

/* The memory at an offset in the file, or NULL. */
const void *sp_store_at(const struct sp_store *store, uint64_t offset);

/* Sends the mapped pages to the file system, for readers on other nodes. */
void sp_store_sync(const struct sp_store *store);

#endif
