/* malloc() and its family. */
#include <errno.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "runtime/memory/preload/wrapping.h"

static struct {
    __typeof__(malloc) *malloc, *valloc, *pvalloc;
    __typeof__(calloc) *calloc, *memalign, *aligned_alloc;
    __typeof__(realloc) *realloc;
    __typeof__(posix_memalign) *posix_memalign;
    __typeof__(free) *free;
} next;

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

#define FIND(name) (*(void **)&next.name = sp_next_function(#name))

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
    FIND(posix_memalign);
    FIND(aligned_alloc);
    FIND(memalign);
    FIND(valloc);
    FIND(pvalloc);
    is_finding = false;
}

/* Other libraries' constructors may come before ours. */
#define HAS(name) (SP_LIKELY(next.name != NULL) || (find_allocator(), next.name))

#define ALLOCATE(name, size, ...)                                                                  \
    if (!HAS(name))                                                                                \
        return NULL;                                                                               \
    if (IS_EXCUSED())                                                                              \
        return next.name(__VA_ARGS__);                                                             \
    int64_t countdown = sp_hide();                                                                 \
    return sp_count(next.name(__VA_ARGS__), size, countdown)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved names
SP_API void *malloc(size_t size)
{
    ALLOCATE(malloc, size, size);
}

SP_API void *calloc(size_t count, size_t size)
{
    ALLOCATE(calloc, count * size, count, size);
}

SP_API void *aligned_alloc(size_t alignment, size_t size)
{
    ALLOCATE(aligned_alloc, size, alignment, size);
}

SP_API void *memalign(size_t alignment, size_t size)
{
    ALLOCATE(memalign, size, alignment, size);
}

SP_API void *valloc(size_t size)
{
    ALLOCATE(valloc, size, size);
}

SP_API void *pvalloc(size_t size)
{
    ALLOCATE(pvalloc, size, size);
}

SP_API int posix_memalign(void **block, size_t alignment, size_t size)
{
    if (!HAS(posix_memalign))
        return ENOMEM;
    int64_t countdown = sp_hide();
    int result = next.posix_memalign(block, alignment, size);
    sp_count(result == 0 ? *block : NULL, size, countdown);
    return result;
}

SP_API void *realloc(void *block, size_t size)
{
    if (!HAS(realloc))
        return NULL;
    struct sp_holdings taken;
    int64_t countdown = sp_before_resize(block, &taken);
    return sp_after_resize(block, &taken, next.realloc(block, size), size, countdown);
}

SP_API void *reallocarray(void *block, size_t count, size_t size)
{
    size_t total;
    if (!__builtin_mul_overflow(count, size, &total))
        return realloc(block, total); // NOLINT(clang-analyzer-optin.portability.UnixAPI)
    errno = ENOMEM;
    return NULL;
}

static SP_NOINLINE void free_slowly(void *block)
{
    sp_hooks.freeing(block, NULL);
    if (HAS(free))
        next.free(block);
}

SP_API void free(void *block)
{
    if (sp_may_be_sampled(block) || !next.free)
        free_slowly(block);
    else
        next.free(block);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
