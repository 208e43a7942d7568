/* What the wrappers of memory.so share. Thread-safe. */
#ifndef SP_MEMORY_WRAPPING_H
#define SP_MEMORY_WRAPPING_H

#include "runtime/base/compiler.h"
#include "runtime/base/interpose.h"
#include "runtime/modules/memory/allocations.h"
#include "runtime/scope_profiler.h"

extern SP_PRIVATE struct sp_memory_hooks sp_hooks;
extern SP_PRIVATE _Atomic uint64_t sp_filter[SP_FILTER_BITS / 64];

/* Static TLS is laid out alike in all threads, so the library's countdown, which has no exported
 * name, is at one distance from ours. That is 0 until sp_wrapping_connect(). */
extern SP_PRIVATE SP_FAST_TLS int64_t sp_own_countdown;
extern SP_PRIVATE uintptr_t sp_countdown_distance;

/* As attach() of struct sp_memory_plugin. Wrappers may be running meanwhile. */
void sp_wrapping_connect(const struct sp_memory_hooks *hooks, const int64_t *countdown);

static inline int64_t *sp_countdown(void)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it leads into another object
    return (int64_t *)((uintptr_t)&sp_own_countdown + sp_countdown_distance);
}

/* The thread's allocations are not counted until the result is put back. */
static inline int64_t sp_hide(void)
{
    int64_t countdown = *sp_countdown();
    *sp_countdown() = SP_HIDDEN;
    return countdown;
}

static inline void sp_reveal(int64_t countdown)
{
    *sp_countdown() = countdown;
}

static inline bool sp_may_be_sampled(const void *block)
{
    uint32_t index = sp_filter_index((uintptr_t)block);
    uint64_t word = atomic_load_explicit(&sp_filter[index / 64], memory_order_relaxed);
    return SP_UNLIKELY(word >> index % 64 & 1);
}

/* Follows sp_hide() and the allocator's call. Returns `block`. */
static inline void *sp_count(void *block, size_t size, int64_t countdown)
{
    int64_t left = (int64_t)((uint64_t)countdown - size);
    if (SP_UNLIKELY(size >= SP_LEAST_INTERVAL || left < 0))
        return sp_hooks.allocated(block, size, countdown);
    sp_reveal(left);
    return block;
}

/* Around a resize, which counts as a free and an allocation. Returns the countdown. */
static inline int64_t sp_before_resize(const void *block, struct sp_holdings *taken)
{
    taken->count = 0;
    if (sp_may_be_sampled(block))
        sp_hooks.freeing(block, taken);
    return sp_hide();
}

static inline void *sp_after_resize(const void *block, const struct sp_holdings *taken, void *moved,
                                    size_t size, int64_t countdown)
{
    if (!moved && size > 0 && taken->count > 0)
        sp_hooks.keeping(block, 0, taken);
    return sp_count(moved, size, countdown);
}

/* From now on, whoever looks up the allocator in its own library finds our wrappers. mmap() is left
 * alone, since MPI libraries look it up to patch libc's code. Not thread-safe. */
void sp_replace_allocator_exports(void);

/* Wraps mallocx() and its family, if the program's allocator has them. Not thread-safe. */
void sp_wrap_jemalloc(void);

/* Where memory.so was not preloaded, and the allocator has C++ operators that do not call malloc(),
 * as jemalloc has: redirects the calls of these in the objects that are new. Not thread-safe. */
void sp_redirect_operators(void);

/* Finds the operators that ours stand in front of. It must come before any look-up changes. */
void sp_find_operators(void);

/* Wraps Python's allocator for small objects, if the process has one. Only the first call counts.
 */
void sp_wrap_python(void);

#endif
