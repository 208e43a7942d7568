/* Allocates known amounts, in the way that its argument names. Tests find lines by their marks. */
#include <assert.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "scope_profiler.h"

#define MIB ((size_t)1 << 20)
#define ANONYMOUS(where, size, flags)                                                              \
    mmap(where, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | (flags), -1, 0)

static void *volatile kept;
static volatile size_t too_much = SIZE_MAX / 4;

static void families(void)
{
    void *block;
    kept = malloc(1 * MIB);                         /* @malloc */
    kept = calloc(2, MIB);                          /* @calloc */
    kept = aligned_alloc(64, 3 * MIB);              /* @aligned_alloc */
    kept = memalign(64, 4 * MIB);                   /* @memalign */
    kept = valloc(5 * MIB);                         /* @valloc */
    int code = posix_memalign(&block, 64, 6 * MIB); /* @posix_memalign */
    block = malloc(7 * MIB);                        /* @resized */
    kept = realloc(block, 8 * MIB);                 /* @realloc */
    kept = reallocarray(NULL, 9, MIB);              /* @reallocarray */
    kept = malloc(10 * MIB);                        /* @not_resized */
    errno = 0;
    assert(code == 0 && !realloc(kept, too_much) && errno == ENOMEM); /* @failed */
}

static void mappings(void)
{
    char *start = ANONYMOUS(NULL, 16 * MIB, 0); /* @holed */
    munmap(start + 4 * MIB, 2 * MIB);
    kept = ANONYMOUS(start + 8 * MIB, 3 * MIB, MAP_FIXED);                      /* @fixed */
    start = ANONYMOUS(NULL, 4096, 0);                                           /* @moved */
    kept = mremap(start, 4096, 12 * MIB, MREMAP_MAYMOVE);                       /* @mremap */
    assert(mremap(kept, 12 * MIB, too_much, 0) == MAP_FAILED);                  /* @stuck */
    kept = ANONYMOUS(NULL, 64 * MIB, MAP_NORESERVE);                            /* @reserved */
    kept = mmap(NULL, 64 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); /* @none */
}

__attribute__((noinline)) static void *buffer(size_t size)
{
    return kept = malloc(size); /* @buffer */
}

/* One line is reached by three stacks in turn, and is never above 30 MiB. */
static void peaks(void)
{
    sp_begin(sp_region("outer"));
    free(buffer(10 * MIB));
    sp_begin(sp_region("inner"));
    free(buffer(30 * MIB));
    sp_end(sp_region("inner"));
    void *held = buffer(20 * MIB);
    sp_end(sp_region("outer"));
    sp_begin(sp_region("inner"));
    free(kept = malloc(25 * MIB)); /* @spike */
    sp_end(sp_region("inner"));
    free(held);
}

/* The pattern repeats at a power of two, which a fixed interval would resonate with. */
static void *small_blocks(void *unused)
{
    for (int i = 0; i < 16384; i++) {
        free(kept = malloc(3072)); /* @churn */
        kept = malloc(1024);       /* @small */
    }
    return unused;
}

static void threads(void)
{
    pthread_t each[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&each[i], NULL, small_blocks, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(each[i], NULL);
}

static void crowd(void)
{
    for (int step = 0; step < 200; step++) {
        for (int i = 0; i < 1000; i++)
            free(kept = malloc(100000)); /* @common */
        kept = malloc(MIB);              /* @rare */
    }
}

static void forks(void)
{
    void *shared = kept = malloc(20 * MIB); /* @parent */
    if (fork() == 0) {
        free(shared);
        kept = malloc(30 * MIB); /* @child */
        _exit(0);
    }
    wait(NULL);
}

static void *global;

static void free_global(void)
{
    free(global);
}

static void frees_at_exit(void)
{
    global = malloc(40 * MIB); /* @global */
    atexit(free_global);
}

/* Its RSS rises and falls with no call of an allocator. */
static void touches(void)
{
    char *start = ANONYMOUS(NULL, 64 * MIB, MAP_NORESERVE);
    for (size_t step = 0; step < 8; step++) {
        memset(start + step * 8 * MIB, 1, 8 * MIB);
        for (clock_t until = clock() + CLOCKS_PER_SEC / 25; clock() < until;)
            for (volatile int i = 0; i < 100000; i++)
                continue;
    }
    madvise(start, 64 * MIB, MADV_DONTNEED);
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {{"families", families}, {"mappings", mappings}, {"peaks", peaks},
                {"threads", threads},   {"forks", forks},       {"exit", frees_at_exit},
                {"touches", touches},   {"crowd", crowd}};
    for (int word = 1; word < count; word++)
        for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
            if (strcmp(words[word], ways[i].name) == 0)
                ways[i].run();
    return 0;
}
