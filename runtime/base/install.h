/* Finds the parts of this installation from the file that holds the running code, so an
 * installation can be moved. Thread-safe. */
#ifndef SP_BASE_INSTALL_H
#define SP_BASE_INSTALL_H

#include <limits.h>

#include "runtime/base/error.h"

enum sp_install_folder {
    SP_INSTALL_BIN,
    SP_INSTALL_LIB,
    SP_INSTALL_PLUGINS, /* lib/scope-profiler */
    SP_INSTALL_DATA,    /* share/scope-profiler */
};

/* The absolute path of `name` in one of the folders. Uses no heap. */
int sp_install_path(char path[PATH_MAX], enum sp_install_folder folder, const char *name);

/* A plugin <name>.so exports one table of operations, and nothing else:
 *     SP_PLUGIN(struct sp_placement_plugin) = {...}; */
#define SP_PLUGIN(type) __attribute__((visibility("default"))) const type sp_plugin

/* Returns that table. A plugin stays loaded. */
const void *sp_plugin_load(const char *name, struct sp_error *error);

#endif
