#include "runtime/modules/memory/blocks.h"

#include "runtime/modules/memory/pages.h"
#include "runtime/stacks/lock.h"

enum { BUCKET_BITS = 15, BUCKETS = 1 << BUCKET_BITS, ENTRIES_PER_SLAB = 1024 };

/* Entries are never unmapped, so a reader without the lock can at worst be led astray. */
struct entry {
    struct entry *_Atomic next;
    _Atomic uintptr_t address;
    struct sp_holding holding;
};

static _Atomic uint64_t *_Atomic filter;
static struct entry *_Atomic buckets[BUCKETS];
static struct entry *spare_entries;
static _Atomic uint64_t removals;
static sp_signal_lock lock;

/* Addresses with one bit of the filter have one bucket. */
static struct entry *_Atomic *bucket_of(uintptr_t address)
{
    return &buckets[sp_filter_index(address) * UINT32_C(0x9e3779b1) >> (32 - BUCKET_BITS)];
}

static void put_aside(struct entry *entry)
{
    entry->next = spare_entries;
    spare_entries = entry;
}

static struct entry *new_entry(void)
{
    if (!spare_entries) {
        struct entry *slab = sp_pages_resize(NULL, 0, ENTRIES_PER_SLAB * sizeof *slab);
        for (int i = 0; slab && i < ENTRIES_PER_SLAB; i++)
            put_aside(&slab[i]);
    }
    struct entry *entry = spare_entries;
    spare_entries = entry ? entry->next : NULL;
    return entry;
}

static int add(uintptr_t address, struct sp_holding holding)
{
    struct entry *entry = new_entry();
    if (!entry)
        return -1;
    struct entry *_Atomic *bucket = bucket_of(address);
    uint32_t index = sp_filter_index(address);
    entry->holding = holding;
    entry->address = address;
    entry->next = *bucket;
    *bucket = entry;
    filter[index / 64] |= UINT64_C(1) << index % 64;
    return 0;
}

static void remove_at(struct entry *_Atomic *link)
{
    struct entry *entry = *link;
    uint32_t index = sp_filter_index(entry->address);
    const struct entry *other;
    *link = entry->next;
    removals++;
    for (other = *bucket_of(entry->address); other; other = other->next)
        if (sp_filter_index(other->address) == index)
            break;
    if (!other)
        filter[index / 64] &= ~(UINT64_C(1) << index % 64);
    put_aside(entry);
}

static bool take(uintptr_t address, uint32_t book, struct sp_holding *holding)
{
    struct entry *_Atomic *link = bucket_of(address);
    for (struct entry *entry; (entry = *link); link = &entry->next) {
        if (entry->address == address && entry->holding.book == book) {
            *holding = entry->holding;
            remove_at(link);
            return true;
        }
    }
    return false;
}

void sp_blocks_use_filter(_Atomic uint64_t *bits)
{
    filter = bits;
}

int sp_blocks_add(uintptr_t address, struct sp_holding holding)
{
    if (!sp_signal_lock_take(&lock))
        return -1;
    int result = add(address, holding);
    sp_signal_lock_release(&lock);
    return result;
}

bool sp_blocks_take(uintptr_t address, uint32_t book, struct sp_holding *holding)
{
    if (!sp_blocks_may_have(address) || !sp_signal_lock_take(&lock))
        return false;
    bool is_taken = take(address, book, holding);
    sp_signal_lock_release(&lock);
    return is_taken;
}

bool sp_blocks_may_have(uintptr_t address)
{
    uint64_t before = removals;
    for (const struct entry *entry = *bucket_of(address); entry; entry = entry->next)
        if (entry->address == address || removals != before)
            return true;
    return removals != before;
}

void sp_blocks_drop(uint32_t book, sp_block_test *is_gone, void *context)
{
    if (!sp_signal_lock_take(&lock))
        return;
    for (int i = 0; i < BUCKETS; i++) {
        struct entry *_Atomic *link = &buckets[i];
        for (struct entry *entry; (entry = *link);) {
            if (entry->holding.book == book &&
                (!is_gone || is_gone(entry->address, &entry->holding, context)))
                remove_at(link);
            else
                link = &entry->next;
        }
    }
    sp_signal_lock_release(&lock);
}
