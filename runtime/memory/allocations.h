/* What the wrappers of memory.so tell the runtime. Not installed. Every function is thread-safe,
 * keeps errno and uses no heap, and may be called before the runtime's constructors have run. */
#ifndef SP_MEMORY_ALLOCATIONS_H
#define SP_MEMORY_ALLOCATIONS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "runtime/scope_profiler.h"

/* The least distance between samples, in bytes. */
enum { SP_LEAST_INTERVAL = 64 << 10 };

/* The bytes that this thread may allocate before the next sample. */
extern SP_API _Thread_local int64_t sp_allocation_countdown
    __attribute__((tls_model("initial-exec")));

/* Until the result is put back, the thread's allocations are not counted. That keeps an allocator's
 * own calls of a lower one, and the profiler's, out of the profile. */
static inline int64_t sp_allocations_hide(void)
{
    int64_t countdown = sp_allocation_countdown;
    sp_allocation_countdown = INT64_MAX;
    return countdown;
}

static inline void sp_allocations_reveal(int64_t countdown)
{
    sp_allocation_countdown = countdown;
}

static inline bool sp_allocations_were_hidden(int64_t countdown)
{
    return countdown > INT64_MAX / 2;
}

/* Both reveal. The first is for an allocation that is larger than `countdown` or than
 * SP_LEAST_INTERVAL, and returns `block`, which may be NULL. The second is for every mapping. */
SP_API void *sp_hook_allocated(void *block, size_t size, int64_t countdown);
SP_API void sp_hook_mapped(void *start, size_t size, int64_t countdown);

/* A bit is set for every sampled block that is live. Neighbours share a cache line. */
enum { SP_FILTER_BITS = 1 << 22 };
extern SP_API _Atomic uint64_t sp_allocation_filter[SP_FILTER_BITS / 64];

static inline uint32_t sp_filter_index(uintptr_t address)
{
    return ((address >> 4) + (address >> 26)) % SP_FILTER_BITS;
}

static inline bool sp_may_be_sampled(const void *block)
{
    uint32_t index = sp_filter_index((uintptr_t)block);
    uint64_t word = atomic_load_explicit(&sp_allocation_filter[index / 64], memory_order_relaxed);
    return __builtin_expect(word >> index % 64 & 1, 0);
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

/* Before memory is given back, since another thread may get its address at once. `taken` may be
 * NULL. Otherwise its count is 0, and it gets what was known of the memory. */
SP_API void sp_hook_freeing(const void *block, struct sp_holdings *taken);
SP_API void sp_hook_unmapping(const void *start, size_t size, struct sp_holdings *taken);

/* Undo those two, after a resize that failed. `mapped_size` is 0 for a block. */
SP_API void sp_hook_keeping(const void *start, size_t mapped_size, const struct sp_holdings *taken);

/* memory.so as a plugin. */
struct sp_memory_plugin {
    /* Where it was not preloaded, puts it between the program and its allocators from now on.
     * Returns a sentence on what it cannot see, or NULL. Not thread-safe. */
    const char *(*attach)(void);
};

#endif
