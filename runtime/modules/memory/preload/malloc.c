/* malloc() and its family. */
#include <errno.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "runtime/modules/memory/preload/wrapping.h"

/* `next` is the program's allocator. `libc` has the names under which glibc offers its own to
 * programs that replace malloc(). */
static struct allocator {
    __typeof__(malloc) *malloc, *valloc, *pvalloc;
    __typeof__(calloc) *calloc, *memalign, *aligned_alloc;
    __typeof__(realloc) *realloc;
    __typeof__(posix_memalign) *posix_memalign;
    __typeof__(free) *free;
} next, libc;

/* LeakSanitizer excuses the loader's blocks, which it knows by their caller. So with it, the
 * loader's calls are passed on by a jump. */
static uintptr_t loader_start, loader_size;
#define IS_EXCUSED()                                                                               \
    SP_UNLIKELY((uintptr_t)__builtin_return_address(0) - loader_start < loader_size)

void __lsan_do_leak_check(void) __attribute__((weak)); // NOLINT(bugprone-reserved-identifier)

static void find_loader(void)
{
    loader_start = getauxval(AT_BASE);
    const ElfW(Ehdr) *header = (const void *)loader_start; // NOLINT(performance-no-int-to-ptr)
    for (int i = 0; header && i < header->e_phnum; i++) {
        const ElfW(Phdr) *segment =
            (const ElfW(Phdr) *)((const char *)header + header->e_phoff) + i;
        if (segment->p_type == PT_LOAD)
            loader_size = segment->p_vaddr + segment->p_memsz;
    }
}

#define FIND(name) (*(void **)&next.name = sp_next_definition(#name))
#define FIND_IN_LIBC(name) (*(void **)&libc.name = sp_next_definition("__libc_" #name))

/* Before glibc 2.34, dlsym() calls calloc(), and does without if that fails. */
__attribute__((constructor(101))) static SP_NOINLINE void find_allocator(void)
{
    static SP_FAST_TLS bool is_finding;
    if (is_finding || next.pvalloc)
        return;
    is_finding = true;
    if (__lsan_do_leak_check)
        find_loader();
    FIND(free);
    FIND(malloc);
    FIND(calloc);
    FIND(realloc);
    FIND_IN_LIBC(free);
    FIND_IN_LIBC(malloc);
    FIND_IN_LIBC(calloc);
    FIND_IN_LIBC(realloc);
    FIND_IN_LIBC(memalign);
    FIND(posix_memalign);
    FIND(aligned_alloc);
    FIND(memalign);
    FIND(valloc);
    FIND(pvalloc);
    is_finding = false;
}

/* Other libraries' constructors may come before ours. */
#define HAS(function) (SP_LIKELY((function) != NULL) || (find_allocator(), (function)))

#define ALLOCATE(function, size, ...)                                                              \
    if (!HAS(function))                                                                            \
        return NULL;                                                                               \
    if (IS_EXCUSED())                                                                              \
        return (function)(__VA_ARGS__);                                                            \
    int64_t countdown = sp_hide();                                                                 \
    return sp_count((function)(__VA_ARGS__), size, countdown)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved names
SP_API void *malloc(size_t size)
{
    ALLOCATE(next.malloc, size, size);
}

SP_API void *calloc(size_t count, size_t size)
{
    ALLOCATE(next.calloc, count * size, count, size);
}

SP_API void *aligned_alloc(size_t alignment, size_t size)
{
    ALLOCATE(next.aligned_alloc, size, alignment, size);
}

SP_API void *memalign(size_t alignment, size_t size)
{
    ALLOCATE(next.memalign, size, alignment, size);
}

SP_API void *valloc(size_t size)
{
    ALLOCATE(next.valloc, size, size);
}

SP_API void *pvalloc(size_t size)
{
    ALLOCATE(next.pvalloc, size, size);
}

SP_API int posix_memalign(void **block, size_t alignment, size_t size)
{
    if (!HAS(next.posix_memalign))
        return ENOMEM;
    int64_t countdown = sp_hide();
    int result = next.posix_memalign(block, alignment, size);
    sp_count(result == 0 ? *block : NULL, size, countdown);
    return result;
}

static inline void *resize(const struct allocator *allocator, void *block, size_t size)
{
    if (!HAS(allocator->realloc))
        return NULL;
    struct sp_holdings taken;
    int64_t countdown = sp_before_resize(block, &taken);
    return sp_after_resize(block, &taken, allocator->realloc(block, size), size, countdown);
}

SP_API void *realloc(void *block, size_t size)
{
    return resize(&next, block, size);
}

SP_API void *reallocarray(void *block, size_t count, size_t size)
{
    size_t total;
    if (!__builtin_mul_overflow(count, size, &total))
        return realloc(block, total); // NOLINT(clang-analyzer-optin.portability.UnixAPI)
    errno = ENOMEM;
    return NULL;
}

static SP_NOINLINE void free_slowly(const struct allocator *allocator, void *block)
{
    sp_hooks.freeing(block, NULL);
    if (HAS(allocator->free))
        allocator->free(block);
}

static inline void release(const struct allocator *allocator, void *block)
{
    if (sp_may_be_sampled(block) || !allocator->free)
        free_slowly(allocator, block);
    else
        allocator->free(block);
}

SP_API void free(void *block)
{
    release(&next, block);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

// NOLINTBEGIN(bugprone-reserved-identifier): libc's
SP_API void *__libc_malloc(size_t size)
{
    ALLOCATE(libc.malloc, size, size);
}

SP_API void *__libc_calloc(size_t count, size_t size)
{
    ALLOCATE(libc.calloc, count * size, count, size);
}

SP_API void *__libc_memalign(size_t alignment, size_t size)
{
    ALLOCATE(libc.memalign, size, alignment, size);
}

SP_API void *__libc_realloc(void *block, size_t size)
{
    return resize(&libc, block, size);
}

SP_API void __libc_free(void *block)
{
    release(&libc, block);
}
// NOLINTEND(bugprone-reserved-identifier)

#define ROW(allocator, prefix, name)                                                               \
    SP_WRAPPER(prefix##name, NULL, SP_REDIRECT_LOOKUPS, (void **)&(allocator).name)

void sp_replace_allocator_exports(void)
{
    struct sp_wrapper wrappers[] = {
        ROW(libc, __libc_, malloc),   ROW(libc, __libc_, calloc),  ROW(libc, __libc_, realloc),
        ROW(libc, __libc_, memalign), ROW(libc, __libc_, free),    ROW(next, , malloc),
        ROW(next, , calloc),          ROW(next, , realloc),        ROW(next, , free),
        ROW(next, , memalign),        ROW(next, , posix_memalign), ROW(next, , aligned_alloc),
        ROW(next, , valloc),          ROW(next, , pvalloc),        {0}};
    sp_interpose(&(struct sp_interposer){.wrappers = wrappers});
}
