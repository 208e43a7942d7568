/* The preloaded library as a plugin, for a program that asks for MPI calls without the launcher.
 * Libraries that are loaded later find our names first. Those that are loaded already have MPI's
 * addresses in their global offset tables, which are rewritten. */
#include <dlfcn.h>

#include "mpi/calls/gate.h"
#include "runtime/base/install.h"
#include "runtime/base/interpose.h"
#include "runtime/internal/link.h"
#include "runtime/plugins/preload.h"

static void attach(void)
{
    static bool is_attached;
    if (!is_attached && !sp_is_preloaded() &&
        dlopen(sp_object_path(&is_attached), RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL))
        sp_gate_interpose();
    is_attached = true;
    if (sp_library_link())
        sp_gate_open();
    dlerror();
}

SP_PLUGIN(struct sp_preload_plugin) = {attach};
