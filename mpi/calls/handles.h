/* Tables of what we know about MPI's handles. Thread-safe as far as the application's MPI is. */
#ifndef SP_CALLS_HANDLES_H
#define SP_CALLS_HANDLES_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#include "runtime/base/compiler.h"

/* A handle is an integer or a pointer, by the kind of MPI. */
#define SP_KEY(handle) ((uintptr_t)(handle))

/* The first field of whatever is kept in a table. */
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
extern SP_PRIVATE bool sp_handles_are_shared;
extern SP_PRIVATE pthread_mutex_t sp_handles_mutex;

/* Returns a new entry of all zeros, or NULL. */
void *sp_handles_make_entry(size_t size);

/* Gives the table more buckets. The caller has the lock. Without memory the chains only get longer.
 */
void sp_handles_grow(struct sp_handles *table);

/* The rest is inline, since a non-blocking receive goes through most of it. */

static inline void sp_handles_lock(void)
{
    if (SP_UNLIKELY(sp_handles_are_shared))
        pthread_mutex_lock(&sp_handles_mutex);
}

static inline void sp_handles_unlock(void)
{
    if (SP_UNLIKELY(sp_handles_are_shared))
        pthread_mutex_unlock(&sp_handles_mutex);
}

static inline size_t sp_handle_hash(uintptr_t key)
{
    return (size_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> 36);
}

static inline struct sp_handle **sp_handles_bucket(const struct sp_handles *table, uintptr_t key)
{
    return &table->buckets[sp_handle_hash(key) & (table->bucket_count - 1)];
}

static inline void sp_handle_push(struct sp_handle **list, struct sp_handle *entry)
{
    entry->next = *list;
    *list = entry;
}

/* Returns an entry of `size` bytes, the same for the whole table, or NULL. It may be one that was
 * recycled, and is then as it was left. Entries are never freed. */
static inline void *sp_handles_allocate(struct sp_handles *table, size_t size)
{
    sp_handles_lock();
    struct sp_handle *entry = table->spare;
    if (entry)
        table->spare = entry->next;
    sp_handles_unlock();
    return entry ? entry : sp_handles_make_entry(size);
}

static inline void sp_handles_recycle(struct sp_handles *table, void *entry)
{
    sp_handles_lock();
    sp_handle_push(&table->spare, entry);
    sp_handles_unlock();
}

/* The entry has its key. Without memory for a first bucket it is only recycled. */
static inline void sp_handles_put(struct sp_handles *table, void *entry)
{
    uintptr_t key = ((struct sp_handle *)entry)->key;
    sp_handles_lock();
    if (table->count >= table->bucket_count)
        sp_handles_grow(table);
    sp_handle_push(table->bucket_count ? sp_handles_bucket(table, key) : &table->spare, entry);
    table->count += table->bucket_count > 0;
    sp_handles_unlock();
}

static inline void *sp_handles_look_up(struct sp_handles *table, uintptr_t key, bool removes)
{
    sp_handles_lock();
    struct sp_handle **link = table->count ? sp_handles_bucket(table, key) : NULL;
    while (link && *link && (*link)->key != key)
        link = &(*link)->next;
    struct sp_handle *entry = link ? *link : NULL;
    if (entry && removes) {
        *link = entry->next;
        table->count--;
    }
    sp_handles_unlock();
    return entry;
}

/* Each returns the key's entry, or NULL. sp_handles_take() also removes it from the table. */
static inline void *sp_handles_find(struct sp_handles *table, uintptr_t key)
{
    return sp_handles_look_up(table, key, false);
}

static inline void *sp_handles_take(struct sp_handles *table, uintptr_t key)
{
    return sp_handles_look_up(table, key, true);
}

#endif
