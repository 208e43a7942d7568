/* Mappings. Each call goes on to the next function and not to the kernel, since MPI libraries patch
 * those of libc to learn which memory is gone. */
#include <link.h>
#include <stdarg.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/modules/memory/preload/wrapping.h"

static __typeof__(mmap) *next_mmap;
static __typeof__(munmap) *next_munmap;
static __typeof__(mremap) *next_mremap;

__attribute__((constructor(101))) static void find_functions(void)
{
    *(void **)&next_mmap = sp_next_definition("mmap");
    *(void **)&next_munmap = sp_next_definition("munmap");
    *(void **)&next_mremap = sp_next_definition("mremap");
}

static size_t whole_pages(size_t size)
{
    size_t page = (size_t)getpagesize();
    return (size + page - 1) / page * page;
}

/* Not a file, and not a mere reservation of addresses. */
static bool is_allocation(int protection, int flags)
{
    return (flags & MAP_ANONYMOUS) && !(flags & MAP_NORESERVE) && (protection & PROT_WRITE);
}

static bool is_in_program(const void *code)
{
    const ElfW(Phdr) *first = (const void *)getauxval(AT_PHDR); // NOLINT(performance-no-int-to-ptr)
    const ElfW(Phdr) *end = first + getauxval(AT_PHNUM);
    uintptr_t base = 0;
    for (const ElfW(Phdr) *segment = first; segment < end; segment++) {
        if (segment->p_type == PT_PHDR) /* it comes before those that are loaded */
            base = (uintptr_t)first - segment->p_vaddr;
        if (segment->p_type == PT_LOAD &&
            (uintptr_t)code - base - segment->p_vaddr < segment->p_memsz)
            return true;
    }
    return false;
}

/* Every Go program that uses libc exports it. */
void crosscall2(void) __attribute__((weak));

/* A library that maps private memory has an allocator of its own as a rule, as TBB and the JVM do.
 * So has whoever fills in a range that was reserved before, and so has Go. */
static bool may_be_pool(const void *caller, int flags)
{
    return (flags & MAP_PRIVATE) && ((flags & MAP_FIXED) || crosscall2 || !is_in_program(caller));
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved names
SP_API void *mmap(void *wanted, size_t size, int protection, int flags, int fd, off_t offset)
{
    if (!next_mmap)
        find_functions();
    int64_t countdown = sp_hide();
    void *start = next_mmap(wanted, size, protection, flags, fd, offset);
    sp_reveal(countdown);
    if (start == MAP_FAILED || sp_allocations_were_hidden(countdown))
        return start;
    if (is_allocation(protection, flags))
        sp_hooks.mapped(start, whole_pages(size), may_be_pool(__builtin_return_address(0), flags),
                        sp_hide());
    else if (flags & MAP_FIXED)
        sp_hooks.unmapping(start, whole_pages(size), NULL);
    return start;
}

SP_API void *mmap64(void *wanted, size_t size, int protection, int flags, int fd, off64_t offset)
    __attribute__((alias("mmap")));

SP_API int munmap(void *start, size_t size)
{
    if (!next_munmap)
        find_functions();
    if ((uintptr_t)start % (size_t)getpagesize() == 0 &&
        !sp_allocations_were_hidden(*sp_countdown()))
        sp_hooks.unmapping(start, whole_pages(size), NULL);
    return next_munmap(start, size);
}

SP_API void *mremap(void *start, size_t old_size, size_t size, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    void *wanted = flags & ~MREMAP_MAYMOVE ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    if (!next_mremap)
        find_functions();
    if (sp_allocations_were_hidden(*sp_countdown()))
        return next_mremap(start, old_size, size, flags, wanted);
    struct sp_holdings taken = {0};
    sp_hooks.unmapping(start, whole_pages(old_size), &taken);
    int64_t countdown = sp_hide();
    void *moved = next_mremap(start, old_size, size, flags, wanted);
    sp_reveal(countdown);
    if (moved == MAP_FAILED)
        sp_hooks.keeping(start, whole_pages(old_size), &taken);
    else if (taken.count > 0)
        sp_hooks.mapped(moved, whole_pages(size),
                        may_be_pool(__builtin_return_address(0), MAP_PRIVATE), sp_hide());
    else if (flags & MREMAP_FIXED)
        sp_hooks.unmapping(moved, whole_pages(size), NULL);
    return moved;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
