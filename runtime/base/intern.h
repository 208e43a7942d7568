/* Gives each distinct byte string a number, counting from 0. Not thread-safe. */
#ifndef SP_BASE_INTERN_H
#define SP_BASE_INTERN_H

#include <stddef.h>
#include <stdint.h>

/* All zeros is an empty table. */
struct sp_intern {
    struct sp_intern_key **keys; /* by number */
    struct sp_intern_slot *slots;
    uint32_t count, slot_count;
};

/* Returns the key's number, or -1 if it is absent (find) or memory ran out (add). */
int32_t sp_intern_find(const struct sp_intern *table, const void *key, size_t size);
int32_t sp_intern_add(struct sp_intern *table, const void *key, size_t size);

/* The table's copy of a key: 8-byte aligned, followed by a NUL, and never moved. `size` may be
 * NULL. */
const void *sp_intern_key(const struct sp_intern *table, int32_t number, size_t *size);

/* Frees the content and leaves an empty table. */
void sp_intern_clear(struct sp_intern *table);

uint64_t sp_hash(const void *data, size_t size);

#endif
