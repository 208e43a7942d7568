/* Tables of what we know about MPI's handles. Thread-safe as far as the application's MPI is. */
#ifndef SP_CALLS_HANDLES_H
#define SP_CALLS_HANDLES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A handle is an integer or a pointer, by the kind of MPI. */
#define SP_KEY(handle) ((uintptr_t)(handle))

/* The first member of whatever is kept in a table. */
struct sp_handle {
    uintptr_t key;
    struct sp_handle *next;
};

/* All zeros is an empty table. Keys may repeat. */
struct sp_handles {
    struct sp_handle **buckets;
    size_t bucket_count, count;
    struct sp_handle *spare;
};

/* Whether threads may call MPI at the same time. Only then is a lock taken. */
extern __attribute__((visibility("hidden"))) bool sp_handles_are_shared;

/* Returns an entry of `size` bytes, the same for the whole table, or NULL. It may be one that was
 * recycled, and is then as it was left. Entries are never freed. */
void *sp_handles_allocate(struct sp_handles *table, size_t size);
void sp_handles_recycle(struct sp_handles *table, void *entry);

/* The entry has its key. Without memory for a first bucket it is lost. */
void sp_handles_put(struct sp_handles *table, void *entry);

/* Both return NULL if the key is absent. The second removes the entry. */
void *sp_handles_find(struct sp_handles *table, uintptr_t key);
void *sp_handles_take(struct sp_handles *table, uintptr_t key);

static inline size_t sp_handle_hash(uintptr_t key)
{
    return (size_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> 36);
}

#endif
