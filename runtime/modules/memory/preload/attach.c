/* The start of memory.so. Where it is loaded into a running process, the calls of the objects that
 * are there are redirected, and so are those of each library that Python loads later. */
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "runtime/base/install.h"
#include "runtime/modules/memory/preload/wrapping.h"

#define ROW(name) SP_WRAPPER(name, NULL, SP_REDIRECT_INNER_CALLS)
static struct sp_wrapper wrappers[] = {
    ROW(malloc),         ROW(calloc),          ROW(realloc),       ROW(reallocarray),
    ROW(free),           ROW(posix_memalign),  ROW(aligned_alloc), ROW(memalign),
    ROW(valloc),         ROW(pvalloc),         ROW(mmap),          ROW(mmap64),
    ROW(munmap),         ROW(mremap),          ROW(__libc_malloc), ROW(__libc_calloc),
    ROW(__libc_realloc), ROW(__libc_memalign), ROW(__libc_free),   {0},
};

static const char *python_path;

static void redirect_new_objects(void);

/* Python looks up a name in each library that it loads, and always by the library's handle, so the
 * result does not depend on the caller. That of dlopen() would. */
static void *look_up_for_python(void *library, const char *name)
{
    redirect_new_objects();
    return dlsym(library, name);
}

static bool loads_for_python(const char *path)
{
    return (python_path && strcmp(path, python_path) == 0) || strstr(path, "/_ctypes.") ||
           strstr(path, "/_cffi_backend.");
}

/* Waiting for the lock could deadlock with a thread that holds the loader's. */
static void redirect_new_objects(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct sp_wrapper look_up[] = {SP_WRAPPER(dlsym, look_up_for_python, SP_REDIRECT_CALLS),
                                          {0}};
    static struct sp_interposer allocator = {.wrappers = wrappers};
    static struct sp_interposer python = {.wrappers = look_up, .takes_object = loads_for_python};
    if (pthread_mutex_trylock(&lock) != 0)
        return;
    sp_interpose(&allocator);
    sp_redirect_operators();
    sp_interpose(&python);
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void start(void)
{
    if (sp_is_preloaded())
        sp_wrap_python();
    sp_find_operators();
    sp_wrap_jemalloc();
    sp_replace_allocator_exports();
}

static struct sp_memory_view attach(const struct sp_memory_hooks *hooks, const int64_t *countdown)
{
    sp_wrapping_connect(hooks, countdown);
    if (sp_is_preloaded() && sp_are_of_one_object(sp_first_definition("malloc"), wrappers))
        return (struct sp_memory_view){0};
    if (sp_is_preloaded())
        return (struct sp_memory_view){
            "the program has its own malloc(), so memory shows only as what that takes from libc "
            "or maps, and mappings are never called leaks",
            .has_own_allocator = true};
    python_path = sp_object_path(dlsym(RTLD_DEFAULT, "PyMem_SetAllocator"));
    redirect_new_objects();
    sp_wrap_python();
    return (struct sp_memory_view){
        .gap =
            "memory was not sampled from the start of the process: the mappings of a library "
            "that native code loads during the run may be missed; scope-launch --memory sees all"};
}

SP_PLUGIN(struct sp_memory_plugin) = {attach, sp_filter};
