/* Rewrites the tables by which the loader binds names, for interpose.c. Not thread-safe, though
 * other threads may be calling or looking up those functions. */
#ifndef SP_BASE_ELF_TABLES_H
#define SP_BASE_ELF_TABLES_H

#include <link.h>
#include <stdbool.h>

/* Returns the function that an object is to call by this name from now on, or NULL for no change.
 */
typedef void *sp_import_chooser(const char *name, bool is_defined_there, void *context);

/* Rewrites the object's global offset table. The object must stay loaded meanwhile. */
void sp_imports_replace(const struct dl_phdr_info *object, sp_import_chooser *choose,
                        void *context);

/* From now on, a look-up of any name of `function` gives `replacement`, which must stay loaded.
 * Calls that are bound already do not change. */
void sp_exports_replace(const void *function, const void *replacement);

#endif
