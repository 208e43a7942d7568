/* Finds the allocator that the program has. */
#include <dlfcn.h>
#include <link.h>

#include "runtime/modules/memory/preload/wrapping.h"

static const char own_datum;

bool sp_are_of_one_object(const void *function, const void *other)
{
    Dl_info first;
    Dl_info second;
    return dladdr(function, &first) && dladdr(other, &second) &&
           first.dli_fbase == second.dli_fbase;
}

/* A program that is not position-independent exports a stub for each function whose address it
 * takes. Returns the object that has `function` in any case. */
static bool is_defined(const void *function, struct link_map **object)
{
    Dl_info info;
    const ElfW(Sym) *symbol = NULL;
    *object = NULL;
    return dladdr1(function, &info, (void **)object, RTLD_DL_LINKMAP) &&
           dladdr1(function, &info, (void **)&symbol, RTLD_DL_SYMENT) &&
           (!symbol || symbol->st_shndx != SHN_UNDEF);
}

static void *defined_by(const struct link_map *object, const char *name)
{
    struct link_map *owner;
    void *handle = dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD);
    void *function = handle ? dlsym(handle, name) : NULL;
    if (handle)
        dlclose(handle);
    return function && is_defined(function, &owner) && owner == object ? function : NULL;
}

void *sp_first_function(const char *name)
{
    struct link_map *object;
    void *program = dlopen(NULL, RTLD_LAZY);
    void *function = program ? dlsym(program, name) : NULL;
    if (function && !is_defined(function, &object))
        for (function = NULL; !function && object && (object = object->l_next);)
            function = defined_by(object, name);
    dlerror();
    return function;
}

/* This may be the process's first malloc(), so it must not need one. */
bool sp_is_preloaded(void)
{
    Dl_info info;
    struct link_map *own = NULL;
    struct link_map *libc = NULL;
    dladdr1(&own_datum, &info, (void **)&own, RTLD_DL_LINKMAP);
    dladdr1(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &info, (void **)&libc, RTLD_DL_LINKMAP);
    while (own && own != libc)
        own = own->l_next;
    return own != NULL;
}

void *sp_next_function(const char *name)
{
    static atomic_int is_preloaded = -1;
    if (is_preloaded < 0)
        is_preloaded = sp_is_preloaded();
    return is_preloaded ? dlsym(RTLD_NEXT, name) : sp_first_function(name);
}
