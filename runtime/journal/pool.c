#include "runtime/journal/pool.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct sp_pool_piece {
    struct sp_pool_piece *next;
    alignas(max_align_t) char data[];
};

void *sp_pool_allocate(struct sp_pool *pool, size_t count, size_t size)
{
    struct sp_pool_piece *piece =
        count < SIZE_MAX / 2 / size ? calloc(1, sizeof *piece + count * size) : NULL;
    if (!piece) {
        pool->exhausted = true;
        return NULL;
    }
    piece->next = pool->pieces;
    pool->pieces = piece;
    return piece->data;
}

const char *sp_pool_copy_text(struct sp_pool *pool, const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = size > 1 ? sp_pool_allocate(pool, size, 1) : NULL;
    return copy ? memcpy(copy, text, size) : "";
}

void sp_pool_append(struct sp_pool *pool, void *array, size_t *count, const void *element,
                    size_t size)
{
    char *elements;
    memcpy(&elements, array, sizeof elements);
    /* The capacity is the next power of two. */
    if ((*count & (*count - 1)) == 0) {
        char *grown = sp_pool_allocate(pool, *count ? 2 * *count : 1, size);
        if (!grown)
            return;
        if (*count)
            memcpy(grown, elements, *count * size);
        elements = grown;
        memcpy(array, &elements, sizeof elements);
    }
    memcpy(elements + (*count)++ * size, element, size);
}

void sp_pool_clear(struct sp_pool *pool)
{
    for (struct sp_pool_piece *piece = pool->pieces, *next; piece; piece = next) {
        next = piece->next;
        free(piece);
    }
    *pool = (struct sp_pool){0};
}
