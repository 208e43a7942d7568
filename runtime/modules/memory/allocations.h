/* What memory.so, whose wrappers see the allocations, and the library, which samples them, give
 * each other. Not installed. Every hook is thread-safe, keeps errno and uses no heap. */
#ifndef SP_MEMORY_ALLOCATIONS_H
#define SP_MEMORY_ALLOCATIONS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The least distance between samples, in bytes. */
enum { SP_LEAST_INTERVAL = 64 << 10 };

/* Each thread has a countdown: the bytes that it may allocate before the next sample. While that is
 * SP_HIDDEN its allocations are not counted, which keeps an allocator's own calls of a lower one
 * out of the profile. */
#define SP_HIDDEN INT64_MAX

static inline bool sp_allocations_were_hidden(int64_t countdown)
{
    return countdown > SP_HIDDEN / 2;
}

/* In the filter, a bit is set for every sampled block that is live. Neighbours share a cache line.
 */
enum { SP_FILTER_BITS = 1 << 22 };

static inline uint32_t sp_filter_index(uintptr_t address)
{
    return ((address >> 4) + (address >> 26)) % SP_FILTER_BITS;
}

/* A sampled allocation in one run. */
struct sp_holding {
    uint64_t bytes; /* that it stands for; 0 for a mapping that was not sampled */
    float variance; /* of that estimate */
    uint32_t book;
    int32_t site;
};

enum { SP_MOST_HOLDINGS = 4 };

struct sp_holdings {
    int count;
    struct sp_holding each[SP_MOST_HOLDINGS];
};

struct sp_memory_hooks {
    /* Both are called hidden, and set the countdown. The first is for an allocation that is larger
     * than `countdown` or than SP_LEAST_INTERVAL, and returns `block`, which may be NULL. The
     * second is for every mapping. A pool is kept although all its blocks were freed, so is no
     * leak. */
    void *(*allocated)(void *block, size_t size, int64_t countdown);
    void (*mapped)(void *start, size_t size, bool may_be_pool, int64_t countdown);

    /* Before memory is given back, since another thread may get its address at once. `taken` may be
     * NULL. Otherwise its count is 0, and it gets what was known of the memory. */
    void (*freeing)(const void *block, struct sp_holdings *taken);
    void (*unmapping)(const void *start, size_t size, struct sp_holdings *taken);

    /* Undoes those two, after a resize that failed. `mapped_size` is 0 for a block. */
    void (*keeping)(const void *start, size_t mapped_size, const struct sp_holdings *taken);
};

struct sp_memory_view {
    const char *gap;        /* a sentence on what memory.so cannot see, or NULL */
    bool has_own_allocator; /* which may keep a mapping although all its blocks were freed */
};

/* memory.so as a plugin. Until it is attached, it only passes calls on. */
struct sp_memory_plugin {
    /* `countdown` is the calling thread's, in static TLS. Where memory.so was not preloaded, this
     * puts it between the program and its allocators from now on. Not thread-safe. */
    struct sp_memory_view (*attach)(const struct sp_memory_hooks *hooks, const int64_t *countdown);
    _Atomic uint64_t *filter;
};

#endif
