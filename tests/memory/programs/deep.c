/* A library for hidden.c. */
#include <stdlib.h>
#include <sys/mman.h>

void *take(size_t size)
{
    return malloc(size); /* @take */
}

void give_back(void *block)
{
    free(block);
}

void unmap(void *start, size_t size)
{
    munmap(start, size);
}

/* The library's own allocator, which keeps all that it maps. */
void *take_from_pool(size_t size)
{
    void *pool = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return pool;
}
