/* Finds the files of this installation from the one that holds the running code, so an installation
 * can be moved. Thread-safe. */
#ifndef SP_BASE_INSTALL_H
#define SP_BASE_INSTALL_H

#include <limits.h>

#include "runtime/base/build_id.h"
#include "runtime/base/error.h"

enum sp_install_folder {
    SP_INSTALL_BIN,
    SP_INSTALL_LIB,
    SP_INSTALL_PLUGINS, /* lib/scope-profiler */
    SP_INSTALL_DATA,    /* share/scope-profiler */
};

#define SP_OBSERVER_PROGRAM "scope-observer" /* in SP_INSTALL_PLUGINS */

/* The absolute path of `name` in one of the folders. Uses no heap. */
int sp_install_path(char path[PATH_MAX], enum sp_install_folder folder, const char *name);

struct sp_plugin_entry {
    const char *build_id; /* stays first in every release */
    const void *table;
    int (**find_error_stream)(void);
};

/* A plugin <name>.so exports one entry, which leads to its table of operations:
 *     SP_PLUGIN(struct sp_placement_plugin) = {...}; */
#define SP_PLUGIN(type)                                                                            \
    static const type plugin_table;                                                                \
    __attribute__((visibility("default"))) const struct sp_plugin_entry sp_plugin_entry = {        \
        sp_build_id, &plugin_table, &sp_find_error_stream};                                        \
    static const type plugin_table

/* Loads the plugin <name>.so for good, and returns its table of operations. Fails for a plugin of
 * another build, as after an update under a running job. */
const void *sp_plugin_load(const char *name, struct sp_error *error);

/* Does what sp_plugin_load() does, for the plugin at `path`. */
const void *sp_plugin_open(const char *path, struct sp_error *error);

#endif
