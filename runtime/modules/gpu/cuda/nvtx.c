/* An NVTX v3 client. There is no library to call: a tool such as Nsight Systems names its own in
 * the environment, and that one fills in each client's tables of functions. */
#include <dlfcn.h>
#include <stdlib.h>

#include "runtime/modules/gpu/cuda/declarations.h"
#include "runtime/modules/gpu/cuda/parts.h"

static sp_nvtx_function functions[SP_NVTX_MODULES][SP_NVTX_MOST_FUNCTIONS];

static int give_module(unsigned module, sp_nvtx_function ***table, unsigned *size)
{
    static const unsigned sizes[SP_NVTX_MODULES] = SP_NVTX_MODULE_SIZES;
    static sp_nvtx_function *tables[SP_NVTX_MODULES][SP_NVTX_MOST_FUNCTIONS + 1];
    if (module < SP_NVTX_CORE || module >= SP_NVTX_MODULES)
        return 0;
    for (unsigned i = 1; i < sizes[module]; i++)
        tables[module][i] = &functions[module][i];
    if (table)
        *table = tables[module];
    if (size)
        *size = sizes[module];
    return 1;
}

static void ignore_version(uint32_t version)
{
    (void)version;
}

static const void *give_export_table(uint32_t id)
{
    static const struct sp_nvtx_callbacks callbacks = {sizeof callbacks, give_module};
    static const struct sp_nvtx_version_info info = {sizeof info, SP_NVTX_VERSION, 0,
                                                     ignore_version};
    if (id == SP_NVTX_CALLBACKS)
        return &callbacks;
    return id == SP_NVTX_VERSION_INFO ? &info : NULL;
}

int sp_nvtx_attach(struct sp_error *error)
{
    const char *path = getenv("NVTX_INJECTION64_PATH");
    int (*initialize)(const void *(*)(uint32_t)) = NULL;
    if (path && *path) {
        void *library = dlopen(path, RTLD_LAZY);
        if (!library || !(*(void **)&initialize = dlsym(library, "InitializeInjectionNvtx2")))
            return sp_fail(error, "%s", dlerror());
    } else if (!(*(void **)&initialize =
                     dlsym(RTLD_DEFAULT, "InitializeInjectionNvtx2Preinject"))) {
        dlerror();
        return sp_fail(error, "no tool such as Nsight Systems is attached");
    }
    return initialize(give_export_table) ? 0 : sp_fail(error, "the attached tool declined them");
}

/* A tool leaves out the functions that it has no use for. */
uint64_t sp_nvtx_begin(const char *name, bool overlaps)
{
    sp_nvtx_function begin =
        functions[SP_NVTX_CORE][overlaps ? SP_NVTX_RANGE_START : SP_NVTX_RANGE_PUSH];
    if (begin && overlaps)
        return ((uint64_t(*)(const char *))begin)(name);
    if (begin)
        ((int (*)(const char *))begin)(name);
    return 0;
}

void sp_nvtx_end(uint64_t range, bool overlaps)
{
    sp_nvtx_function end =
        functions[SP_NVTX_CORE][overlaps ? SP_NVTX_RANGE_END : SP_NVTX_RANGE_POP];
    if (end && overlaps)
        ((void (*)(uint64_t))end)(range);
    else if (end)
        ((int (*)(void))end)();
}
