#include "mpi/resolve.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

static atomic_bool looks_back;

void sp_mpi_resolve_everywhere(void)
{
    looks_back = true;
}

static struct link_map *owner_of(const void *address)
{
    Dl_info info;
    struct link_map *object = NULL;
    return address && dladdr1(address, &info, (void **)&object, RTLD_DL_LINKMAP) ? object : NULL;
}

/* Only the object's own definition, and not that of a library that it needs. */
static void *find_in(const struct link_map *object, const char *name)
{
    void *handle = dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD);
    void *function = handle ? dlsym(handle, name) : NULL;
    if (function && owner_of(function) == object)
        return function;
    if (handle)
        dlclose(handle);
    return NULL;
}

void *sp_mpi_resolve(const char *name)
{
    void *function = dlsym(RTLD_NEXT, name);
    const struct link_map *self = function ? NULL : owner_of(&looks_back);
    const struct link_map *object = self;
    while (object && !function && (object = object->l_next))
        function = find_in(object, name);
    /* Backwards, since a tool that stands in front of MPI was loaded before it. */
    for (object = looks_back ? self : NULL; object && !function && (object = object->l_prev);)
        function = find_in(object, name);
    dlerror();
    return function;
}
