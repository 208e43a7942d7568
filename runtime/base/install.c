#include "runtime/base/install.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/files.h"

/* The installation's lib folder. Each program, library and plugin has its own copy. */
static char library_folder[PATH_MAX];

/* Early, because the name of a library may be relative to the first working directory. */
__attribute__((constructor(101))) static void locate_library_folder(void)
{
    Dl_info info;
    struct link_map *object = NULL;
    char file[PATH_MAX] = "";
    char folder[PATH_MAX];
    if (!dladdr1(library_folder, &info, (void **)&object, RTLD_DL_LINKMAP))
        return;
    if (!object->l_name[0]) {
        if (readlink("/proc/self/exe", file, sizeof file - 1) < 0)
            return;
        sp_path_parent(folder, file);
        if (strcmp(basename(file), SP_OBSERVER_PROGRAM) == 0)
            sp_path_parent(library_folder, folder);
        else
            sp_path(library_folder, "%s/" SP_BIN_TO_LIB, folder);
    } else if (sp_path_absolute(file, object->l_name) == 0) {
        bool is_plugin = strncmp(strrchr(file, '/'), "/libscope_profiler.so", 21) != 0;
        sp_path_parent(library_folder, file);
        if (is_plugin)
            sp_path_parent(library_folder, library_folder);
    }
}

int sp_install_path(char path[PATH_MAX], enum sp_install_folder folder, const char *name)
{
    static const char *const from_library[] = {
        [SP_INSTALL_BIN] = SP_LIB_TO_BIN "/",
        [SP_INSTALL_LIB] = "",
        [SP_INSTALL_PLUGINS] = "scope-profiler/",
        [SP_INSTALL_DATA] = SP_LIB_TO_DATA "/",
    };
    return sp_path(path, "%s/%s%s", library_folder, from_library[folder], name);
}

const void *sp_plugin_open(const char *path, struct sp_error *error)
{
    void *object = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    const struct sp_plugin_entry *entry = object ? dlsym(object, "sp_plugin_entry") : NULL;
    if (!entry) {
        sp_fail(error, "%s", dlerror());
        return NULL;
    }
    if (strcmp(entry->build_id, sp_build_id) != 0) {
        sp_fail(error, "%s is of build %s, not %s; was the installation replaced?", path,
                entry->build_id, sp_build_id);
        return NULL;
    }
    if (!*entry->find_error_stream)
        *entry->find_error_stream = sp_error_stream;
    return entry->table;
}

const void *sp_plugin_load(const char *name, struct sp_error *error)
{
    char file[PATH_MAX];
    char path[PATH_MAX];
    sp_path(file, "%s.so", name);
    if (sp_install_path(path, SP_INSTALL_PLUGINS, file) < 0 || !sp_exists(path)) {
        sp_fail(error, "this installation has no %s plugin", name);
        return NULL;
    }
    const void *table = sp_plugin_open(path, error);
    if (!table)
        sp_fail(error, "cannot load the %s plugin: %s", name, error->text);
    return table;
}
