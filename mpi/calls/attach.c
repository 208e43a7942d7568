/* The preloaded library as a plugin, for a program that asks for MPI calls without the launcher.
 * Libraries that are loaded later find our names first. Those that are loaded already have MPI's
 * addresses in their global offset tables, which are rewritten. */
#include <dlfcn.h>
#include <string.h>

#include "mpi/calls/gate.h"
#include "mpi/resolve.h"
#include "runtime/base/imports.h"
#include "runtime/base/install.h"
#include "runtime/internal/link.h"
#include "runtime/plugins/preload.h"

struct rebinding {
    void *self, *mpi; /* handles */
};

/* Returns our function of that name, unless the name is another tool's. */
static void *replacement(const struct sp_import *import, void *context)
{
    const struct rebinding *rebinding = context;
    const char *name = import->name;
    if (import->is_own || strncmp(name + (name[0] == 'P'), "MPI_", 4) != 0)
        return NULL;
    void *ours = dlsym(rebinding->self, name);
    void *first = ours ? dlsym(RTLD_DEFAULT, name) : NULL;
    return first == ours || first == dlsym(rebinding->mpi, name) ? ours : NULL;
}

static void attach(bool is_preloaded)
{
    static bool is_attached;
    Dl_info own;
    if (!is_preloaded && !is_attached && dladdr(&is_attached, &own)) {
        sp_mpi_resolve_everywhere();
        struct rebinding rebinding = {dlopen(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL),
                                      dlopen(SP_MPI_SONAME, RTLD_LAZY | RTLD_NOLOAD)};
        if (rebinding.self && rebinding.mpi)
            sp_imports_rebind(0, replacement, &rebinding);
    }
    is_attached = true;
    if (sp_library_link())
        sp_gate_open();
    dlerror();
}

SP_PLUGIN(struct sp_preload_plugin) = {attach};
