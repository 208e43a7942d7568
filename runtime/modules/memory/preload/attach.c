/* The start of memory.so. Where it is loaded into a running process, the calls of the objects that
 * are there are redirected, and so are those of each library that Python loads later. */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <string.h>

#include "runtime/base/imports.h"
#include "runtime/base/install.h"
#include "runtime/modules/memory/preload/wrapping.h"

static const char *const wrapped[] = {
    "malloc",         "calloc",         "realloc",         "reallocarray", "free",
    "posix_memalign", "aligned_alloc",  "memalign",        "valloc",       "pvalloc",
    "mmap",           "mmap64",         "munmap",          "mremap",       "__libc_malloc",
    "__libc_calloc",  "__libc_realloc", "__libc_memalign", "__libc_free",
};

static struct {
    pthread_mutex_t lock;
    void *self;
    const char *own_file, *python_file;
    int object_count; /* that are redirected */
    struct loads {
        unsigned long long added, removed;
    } loads;
} late = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void redirect_new_objects(void);

/* Python looks up a name in each library that it loads, and always by the library's handle, so the
 * result does not depend on the caller. That of dlopen() would. */
static void *look_up_for_python(void *library, const char *name)
{
    redirect_new_objects();
    return dlsym(library, name);
}

static bool is_wrapped(const char *name)
{
    for (size_t i = 0; i < sizeof wrapped / sizeof *wrapped; i++)
        if (name[0] == wrapped[i][0] && strcmp(name, wrapped[i]) == 0)
            return true;
    return strncmp(name, "_Z", 2) == 0 && (name[2] == 'n' || name[2] == 'd') &&
           sp_operators_bypass_malloc();
}

static bool loads_for_python(const char *object)
{
    return (late.python_file && strcmp(object, late.python_file) == 0) ||
           strstr(object, "/_ctypes.") || strstr(object, "/_cffi_backend.");
}

static void *replacement(const struct sp_import *import, void *context)
{
    (void)context;
    if (strcmp(import->name, "dlsym") == 0 && loads_for_python(import->object))
        return (void *)look_up_for_python;
    if (!is_wrapped(import->name) || strcmp(import->object, late.own_file) == 0)
        return NULL;
    void *ours = dlsym(late.self, import->name);
    return ours && sp_are_of_one_object(ours, wrapped) ? ours : NULL;
}

static int count_loads(struct dl_phdr_info *object, size_t size, void *loads)
{
    (void)size;
    *(struct loads *)loads = (struct loads){object->dlpi_adds, object->dlpi_subs};
    return 1;
}

/* Waiting for the lock could deadlock with a thread that holds the loader's. */
static void redirect_new_objects(void)
{
    if (pthread_mutex_trylock(&late.lock) != 0)
        return;
    struct loads loads = {0};
    dl_iterate_phdr(count_loads, &loads);
    if (loads.added != late.loads.added) {
        int first = loads.removed == late.loads.removed ? late.object_count : 0;
        late.object_count = sp_imports_rebind(first, replacement, NULL);
        late.loads = loads;
        dlerror();
    }
    pthread_mutex_unlock(&late.lock);
}

static const char *file_of(const void *address)
{
    Dl_info info;
    struct link_map *object = NULL;
    return address && dladdr1(address, &info, (void **)&object, RTLD_DL_LINKMAP) ? object->l_name
                                                                                 : NULL;
}

__attribute__((constructor)) static void start(void)
{
    if (sp_is_preloaded())
        sp_wrap_python();
    sp_operators_bypass_malloc(); /* decides by the symbols as they were */
    sp_wrap_jemalloc();
    sp_replace_allocator_exports();
}

static struct sp_memory_view attach(const struct sp_memory_hooks *hooks, const int64_t *countdown)
{
    sp_wrapping_connect(hooks, countdown);
    if (sp_is_preloaded() && sp_are_of_one_object(sp_first_function("malloc"), wrapped))
        return (struct sp_memory_view){0};
    if (sp_is_preloaded())
        return (struct sp_memory_view){
            "the program has its own malloc(), so memory shows only as what that takes from libc "
            "or maps, and mappings are never called leaks",
            .has_own_allocator = true};
    if (!late.self) {
        late.own_file = file_of(wrapped);
        late.python_file = file_of(dlsym(RTLD_DEFAULT, "PyMem_SetAllocator"));
        late.self = late.own_file ? dlopen(late.own_file, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    }
    if (late.self) {
        redirect_new_objects();
        sp_wrap_python();
    }
    return (struct sp_memory_view){
        .gap = "memory was not sampled from the start of the process: the mappings of a library "
               "that native code "
               "loads during the run may be missed; scope-launch --memory sees all"};
}

SP_PLUGIN(struct sp_memory_plugin) = {attach, sp_filter};
