/* Redirects the calls that loaded programs and libraries make to other objects, by rewriting their
 * global offset tables. Not thread-safe, though other threads may be making those calls. */
#ifndef SP_BASE_IMPORTS_H
#define SP_BASE_IMPORTS_H

#include <stdbool.h>

struct sp_import {
    const char *object; /* its path, or "" for the program */
    const char *name;
    bool is_own; /* the object defines the name too, as libc does malloc() */
};

/* Returns the function to call from now on, or NULL to leave the import alone. */
typedef void *sp_import_chooser(const struct sp_import *import, void *context);

/* Goes through the objects in the order of their loading, from number `first`. Returns how many
 * there are. */
int sp_imports_rebind(int first, sp_import_chooser *choose, void *context);

/* Whether all calls of this function reach the launcher's preloaded wrapper anyway. */
bool sp_imports_are_preloaded(const char *name);

#endif
