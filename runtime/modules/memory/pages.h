/* Zeroed memory straight from the kernel. It passes no wrapper, neither ours nor the memory hooks
 * of MPI, which take locks of their own. Signal-safe. */
#ifndef SP_MEMORY_PAGES_H
#define SP_MEMORY_PAGES_H

#include <stddef.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Makes or resizes it. Returns NULL for lack of memory, and `pages` then stays. */
static inline void *sp_pages_resize(void *pages, size_t old_size, size_t size)
{
    long address = pages ? syscall(SYS_mremap, pages, old_size, size, (long)MREMAP_MAYMOVE)
                         : syscall(SYS_mmap, NULL, size, (long)(PROT_READ | PROT_WRITE),
                                   (long)(MAP_PRIVATE | MAP_ANONYMOUS), -1L, 0L);
    return address == -1 ? NULL : (void *)address; // NOLINT(performance-no-int-to-ptr)
}

/* A stack of `size` bytes, above `guard_size` that cannot be touched. Returns its lowest address.
 */
static inline void *sp_pages_map_stack(size_t guard_size, size_t size)
{
    long address =
        syscall(SYS_mmap, NULL, guard_size + size, (long)(PROT_READ | PROT_WRITE),
                (long)(MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK), -1L, 0L);
    if (address == -1)
        return NULL;
    syscall(SYS_mprotect, address, guard_size, (long)PROT_NONE);
    return (char *)address + guard_size; // NOLINT(performance-no-int-to-ptr)
}

static inline void sp_pages_free(void *pages, size_t size)
{
    if (pages)
        syscall(SYS_munmap, pages, size);
}

/* Makes room for `count` elements in an array that has room for `*capacity`. It may move. */
static inline int sp_pages_reserve(void *array, size_t *capacity, size_t count, size_t size)
{
    if (count <= *capacity)
        return 0;
    size_t larger = 2 * count + 1024;
    void *moved = sp_pages_resize(*(void **)array, *capacity * size, larger * size);
    if (!moved)
        return -1;
    *(void **)array = moved;
    *capacity = larger;
    return 0;
}

#endif
