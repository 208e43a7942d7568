#include "runtime/base/intern.h"

#include <stdlib.h>
#include <string.h>

struct sp_intern_key {
    uint64_t size;
    char bytes[];
};

/* With the hash at hand, a search and a growth touch no other keys, which in a large table would
 * each miss the cache. */
struct sp_intern_slot {
    uint32_t hash, entry; /* 1 + the key's number, or 0 if the slot is empty */
};

/* FNV-1a, with its high bits folded in because tables use the low ones. */
uint64_t sp_hash(const void *data, size_t size)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)data)[i]) * UINT64_C(0x100000001b3);
    return hash ^ hash >> 32;
}

/* The key's slot, or the empty one where it belongs. */
static struct sp_intern_slot *find_slot(const struct sp_intern *table, const void *key, size_t size,
                                        uint32_t hash)
{
    for (uint32_t at = hash;; at++) {
        struct sp_intern_slot *slot = &table->slots[at & (table->slot_count - 1)];
        if (slot->entry == 0)
            return slot;
        if (slot->hash != hash)
            continue;
        const struct sp_intern_key *known = table->keys[slot->entry - 1];
        if (known->size == size && memcmp(known->bytes, key, size) == 0)
            return slot;
    }
}

/* There is room for half as many keys as there are slots. */
static int grow(struct sp_intern *table)
{
    if (table->slot_count > INT32_MAX)
        return -1;
    uint32_t slot_count = table->slot_count ? 2 * table->slot_count : 32;
    struct sp_intern_key **keys = reallocarray(table->keys, slot_count / 2, sizeof(void *));
    if (!keys)
        return -1;
    table->keys = keys;
    struct sp_intern_slot *slots = calloc(slot_count, sizeof *slots);
    if (!slots)
        return -1;
    for (uint32_t old = 0; old < table->slot_count; old++) {
        if (table->slots[old].entry == 0)
            continue;
        uint32_t at = table->slots[old].hash & (slot_count - 1);
        while (slots[at].entry)
            at = (at + 1) & (slot_count - 1);
        slots[at] = table->slots[old];
    }
    free(table->slots);
    table->slots = slots;
    table->slot_count = slot_count;
    return 0;
}

int32_t sp_intern_find(const struct sp_intern *table, const void *key, size_t size)
{
    if (table->count == 0)
        return -1;
    return (int32_t)find_slot(table, key, size, (uint32_t)sp_hash(key, size))->entry - 1;
}

int32_t sp_intern_add(struct sp_intern *table, const void *key, size_t size)
{
    if (table->count == table->slot_count / 2 && grow(table) < 0)
        return -1;
    uint32_t hash = (uint32_t)sp_hash(key, size);
    struct sp_intern_slot *slot = find_slot(table, key, size, hash);
    if (slot->entry == 0) {
        struct sp_intern_key *copy = malloc(sizeof *copy + size + 1);
        if (!copy)
            return -1;
        copy->size = size;
        memcpy(copy->bytes, key, size);
        copy->bytes[size] = '\0';
        table->keys[table->count] = copy;
        *slot = (struct sp_intern_slot){hash, ++table->count};
    }
    return (int32_t)slot->entry - 1;
}

const void *sp_intern_key(const struct sp_intern *table, int32_t number, size_t *size)
{
    if (size)
        *size = table->keys[number]->size;
    return table->keys[number]->bytes;
}

void sp_intern_clear(struct sp_intern *table)
{
    for (uint32_t i = 0; i < table->count; i++)
        free(table->keys[i]);
    free(table->keys);
    free(table->slots);
    *table = (struct sp_intern){0};
}
