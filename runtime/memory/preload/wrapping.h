/* What the wrappers of memory.so share. Thread-safe. */
#ifndef SP_MEMORY_WRAPPING_H
#define SP_MEMORY_WRAPPING_H

#include "runtime/memory/allocations.h"

/* Follows sp_allocations_hide() and the allocator's call. Returns `block`. */
static inline void *sp_count(void *block, size_t size, int64_t countdown)
{
    int64_t left = (int64_t)((uint64_t)countdown - size);
    if (__builtin_expect(size >= SP_LEAST_INTERVAL || left < 0, 0))
        return sp_hook_allocated(block, size, countdown);
    sp_allocations_reveal(left);
    return block;
}

/* Around a resize, which counts as a free and an allocation. Returns the countdown. */
static inline int64_t sp_before_resize(const void *block, struct sp_holdings *taken)
{
    taken->count = 0;
    if (sp_may_be_sampled(block))
        sp_hook_freeing(block, taken);
    return sp_allocations_hide();
}

static inline void *sp_after_resize(const void *block, const struct sp_holdings *taken, void *moved,
                                    size_t size, int64_t countdown)
{
    if (!moved && size > 0 && taken->count > 0)
        sp_hook_keeping(block, 0, taken);
    return sp_count(moved, size, countdown);
}

/* Whether the loader finds memory.so before libc. */
bool sp_is_preloaded(void);

/* The function that the program would call without memory.so, or NULL. */
void *sp_next_function(const char *name);

/* The first definition in the process, which may be ours; or NULL. */
void *sp_first_function(const char *name);

bool sp_are_of_one_object(const void *function, const void *other);

/* Whether C++ has the operators of an allocator such as jemalloc, which do not call malloc(). */
bool sp_operators_bypass_malloc(void);

/* Wraps Python's allocator for small objects, if the process has one. Only the first call counts.
 */
void sp_wrap_python(void);

#endif
