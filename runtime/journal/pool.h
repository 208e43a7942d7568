/* Memory that is freed all at once. Not thread-safe. */
#ifndef SP_JOURNAL_POOL_H
#define SP_JOURNAL_POOL_H

#include <stdbool.h>
#include <stddef.h>

/* All zeros is an empty pool. */
struct sp_pool {
    struct sp_pool_piece *pieces;
    bool exhausted; /* an allocation has failed, so callers need to check only once, at the end */
};

/* Zeroed. Returns NULL for lack of memory. */
void *sp_pool_allocate(struct sp_pool *pool, size_t count, size_t size);

/* Returns "" for lack of memory. */
const char *sp_pool_copy_text(struct sp_pool *pool, const char *text);

/* Adds an element to `*array`, which has `*count` of them and was made by this function alone. */
void sp_pool_append(struct sp_pool *pool, void *array, size_t *count, const void *element,
                    size_t size);
#define SP_POOL_APPEND(pool, array, count, element)                                                \
    sp_pool_append(pool, &(array), &(count), &(element), sizeof(element))

void sp_pool_clear(struct sp_pool *pool);

#endif
