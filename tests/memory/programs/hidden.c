/* Allocates or frees by ways that pass no ordinary symbol. Arguments: the way, and deep.c's
 * library.
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MIB = 1 << 20, BLOCKS = 25, SIZE = 4 * MIB };

// NOLINTBEGIN(bugprone-reserved-identifier): libc's
void *__libc_malloc(size_t size);
void __libc_free(void *block);
// NOLINTEND(bugprone-reserved-identifier)

/* jemalloc's, if it is preloaded. */
void *mallocx(size_t size, int flags) __attribute__((weak));
void *rallocx(void *block, size_t size, int flags) __attribute__((weak));
void dallocx(void *block, int flags) __attribute__((weak));
void sdallocx(void *block, size_t size, int flags) __attribute__((weak));

static void *library;
static void *volatile blocks[BLOCKS];

static void *map(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); /* @map */
}

#ifdef OWN_MALLOC
/* Keeps all that it maps, as many allocators do. */
void *malloc(size_t size)
{
    return map(size + 1);
}

void *calloc(size_t count, size_t size)
{
    return map(count * size + 1);
}

void *realloc(void *block, size_t size)
{
    void *moved = map(size + 1);
    if (block && mremap(block, 1, size + 1, MREMAP_MAYMOVE | MREMAP_FIXED, moved) == MAP_FAILED)
        abort();
    return moved;
}

void free(void *block)
{
    (void)block;
}
#endif

static void *allocate(const char *way)
{
    if (strcmp(way, "deep_malloc") == 0 || strcmp(way, "dlmopen") == 0)
        return ((void *(*)(size_t))dlsym(library, "take"))(SIZE);
    if (strcmp(way, "libc_malloc") == 0)
        return __libc_malloc(SIZE); /* @libc */
    if (strcmp(way, "sbrk") == 0)
        return sbrk(SIZE);
    if (strcmp(way, "pool") == 0)
        return ((void *(*)(size_t))dlsym(library, "take_from_pool"))(SIZE);
    if (strcmp(way, "mallocx") == 0)
        return mallocx(SIZE, 0); /* @mallocx */
    if (strstr(way, "munmap") || strcmp(way, "mmap") == 0)
        return map(SIZE);
    return malloc(SIZE); /* @malloc */
}

static void release(const char *way, void *block)
{
    if (strcmp(way, "deep_free") == 0)
        ((void (*)(void *))dlsym(library, "give_back"))(block);
    else if (strcmp(way, "deep_munmap") == 0)
        ((void (*)(void *, size_t))dlsym(library, "unmap"))(block, SIZE);
    else if (strcmp(way, "looked_up_free") == 0)
        ((void (*)(void *))dlsym(library, "free"))(block);
    else if (strcmp(way, "libc_free") == 0)
        __libc_free(block);
    else if (strcmp(way, "raw_munmap") == 0)
        syscall(SYS_munmap, block, SIZE);
    else if (strcmp(way, "dallocx") == 0)
        dallocx(block, 0);
    else if (strcmp(way, "sdallocx") == 0)
        sdallocx(block, SIZE, 0);
    else if (strcmp(way, "rallocx") == 0)
        free(rallocx(block, SIZE / 2, 0));
    else if (strcmp(way, "free") == 0 || strcmp(way, "mallocx") == 0)
        free(block);
}

int main(int count, char **arguments)
{
    const char *way = arguments[1];
    int binding = strcmp(way, "pool") == 0 ? 0 : RTLD_DEEPBIND;
    library = strcmp(way, "dlmopen") == 0 ? dlmopen(LM_ID_NEWLM, arguments[count - 1], RTLD_LAZY)
                                          : dlopen(arguments[count - 1], RTLD_LAZY | binding);
    for (int i = 0; i < BLOCKS; i++) {
        blocks[i] = memset(allocate(way), 1, SIZE);
        usleep(2000);
    }
    for (int i = 0; i < BLOCKS; i++)
        release(way, blocks[i]);
    return 0;
}
