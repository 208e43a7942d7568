/* Python's allocator, which serves small objects from arenas of its own. Its third domain is plain
 * malloc(). Where PYTHONMALLOC later replaces these wrappers, the arenas count as mappings. */
#include <dlfcn.h>

#include "runtime/modules/memory/preload/wrapping.h"

/* PyMemAllocatorEx and its domains, which have been the same since Python 3.5. */
struct allocator {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *block, size_t size);
    void (*free)(void *context, void *block);
};

enum { BUFFERS = 1, OBJECTS = 2 };

static struct allocator next[OBJECTS + 1];

/* The context stays that of the next allocator, so a thread may see a table that is half new. */
#define WRAP(domain, prefix)                                                                       \
    static void *prefix##_malloc(void *context, size_t size)                                       \
    {                                                                                              \
        int64_t countdown = sp_hide();                                                             \
        return sp_count(next[domain].malloc(context, size), size, countdown);                      \
    }                                                                                              \
    static void *prefix##_calloc(void *context, size_t count, size_t size)                         \
    {                                                                                              \
        int64_t countdown = sp_hide();                                                             \
        return sp_count(next[domain].calloc(context, count, size), count * size, countdown);       \
    }                                                                                              \
    static void *prefix##_realloc(void *context, void *block, size_t size)                         \
    {                                                                                              \
        struct sp_holdings taken;                                                                  \
        int64_t countdown = sp_before_resize(block, &taken);                                       \
        void *moved = next[domain].realloc(context, block, size);                                  \
        return sp_after_resize(block, &taken, moved, size, countdown);                             \
    }                                                                                              \
    static SP_NOINLINE void prefix##_free_slowly(void *context, void *block)                       \
    {                                                                                              \
        sp_hooks.freeing(block, NULL);                                                             \
        next[domain].free(context, block);                                                         \
    }                                                                                              \
    static void prefix##_free(void *context, void *block)                                          \
    {                                                                                              \
        if (sp_may_be_sampled(block))                                                              \
            prefix##_free_slowly(context, block);                                                  \
        else                                                                                       \
            next[domain].free(context, block);                                                     \
    }

WRAP(BUFFERS, buffer)
WRAP(OBJECTS, object)

void sp_wrap_python(void)
{
    void (*get)(int domain, struct allocator *allocator);
    void (*set)(int domain, struct allocator *allocator);
    *(void **)&get = dlsym(RTLD_DEFAULT, "PyMem_GetAllocator");
    *(void **)&set = dlsym(RTLD_DEFAULT, "PyMem_SetAllocator");
    bool has_calloc = dlsym(RTLD_DEFAULT, "PyMem_Calloc") != NULL;
    dlerror();
    if (!get || !set || !has_calloc || next[OBJECTS].malloc)
        return;
    get(BUFFERS, &next[BUFFERS]);
    get(OBJECTS, &next[OBJECTS]);
    set(BUFFERS, &(struct allocator){next[BUFFERS].context, buffer_malloc, buffer_calloc,
                                     buffer_realloc, buffer_free});
    set(OBJECTS, &(struct allocator){next[OBJECTS].context, object_malloc, object_calloc,
                                     object_realloc, object_free});
}
