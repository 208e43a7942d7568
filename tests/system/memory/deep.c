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
