#include "mpi/resolve.h"

#include <dlfcn.h>
#include <link.h>
#include <stddef.h>

void *sp_mpi_resolve(const char *name)
{
    static const char here;
    void *function = dlsym(RTLD_NEXT, name);
    Dl_info own;
    struct link_map *object = NULL;
    if (function || !dladdr1(&here, &own, (void **)&object, RTLD_DL_LINKMAP))
        return function;
    while (!function && (object = object->l_next)) {
        void *handle = dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD);
        if (handle) {
            function = dlsym(handle, name);
            dlclose(handle);
        }
    }
    dlerror();
    return function;
}
