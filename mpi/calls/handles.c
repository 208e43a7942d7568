#include "mpi/calls/handles.h"

#include "runtime/internal/link.h"

bool sp_handles_are_shared;
pthread_mutex_t sp_handles_mutex = PTHREAD_MUTEX_INITIALIZER;

void *sp_handles_make_entry(size_t size)
{
    SP_LINKED_OWN_WORK_SCOPE;
    return calloc(1, size);
}

void sp_handles_grow(struct sp_handles *table)
{
    SP_LINKED_OWN_WORK_SCOPE;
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
            sp_handle_push(sp_handles_bucket(table, entry->key), entry);
        }
    }
    free(old.buckets);
}
