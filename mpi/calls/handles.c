#include "mpi/calls/handles.h"

#include <pthread.h>
#include <stdlib.h>

bool sp_handles_are_shared;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void lock(void)
{
    if (sp_handles_are_shared)
        pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    if (sp_handles_are_shared)
        pthread_mutex_unlock(&mutex);
}

void *sp_handles_allocate(struct sp_handles *table, size_t size)
{
    lock();
    struct sp_handle *entry = table->spare;
    if (entry)
        table->spare = entry->next;
    unlock();
    return entry ? entry : calloc(1, size);
}

static void push(struct sp_handle **list, struct sp_handle *entry)
{
    entry->next = *list;
    *list = entry;
}

void sp_handles_recycle(struct sp_handles *table, void *entry)
{
    lock();
    push(&table->spare, entry);
    unlock();
}

static struct sp_handle **bucket_of(const struct sp_handles *table, uintptr_t key)
{
    return &table->buckets[sp_handle_hash(key) & (table->bucket_count - 1)];
}

/* Without memory the chains only get longer. */
static __attribute__((noinline)) void grow(struct sp_handles *table)
{
    struct sp_handles old = *table;
    size_t count = old.bucket_count ? 4 * old.bucket_count : 64;
    struct sp_handle **buckets = calloc(count, sizeof *buckets);
    if (!buckets)
        return;
    table->buckets = buckets;
    table->bucket_count = count;
    for (size_t i = 0; i < old.bucket_count; i++) {
        for (struct sp_handle *entry = old.buckets[i], *next; entry; entry = next) {
            next = entry->next;
            push(bucket_of(table, entry->key), entry);
        }
    }
    free(old.buckets);
}

void sp_handles_put(struct sp_handles *table, void *entry)
{
    lock();
    if (table->count >= table->bucket_count)
        grow(table);
    if (table->bucket_count > 0) {
        push(bucket_of(table, ((struct sp_handle *)entry)->key), entry);
        table->count++;
    }
    unlock();
}

static inline void *look_up(struct sp_handles *table, uintptr_t key, bool removes)
{
    lock();
    struct sp_handle **link = table->count ? bucket_of(table, key) : &(struct sp_handle *){NULL};
    while (*link && (*link)->key != key)
        link = &(*link)->next;
    struct sp_handle *entry = *link;
    if (entry && removes) {
        *link = entry->next;
        table->count--;
    }
    unlock();
    return entry;
}

void *sp_handles_find(struct sp_handles *table, uintptr_t key)
{
    return look_up(table, key, false);
}

void *sp_handles_take(struct sp_handles *table, uintptr_t key)
{
    return look_up(table, key, true);
}
