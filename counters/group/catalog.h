/* Finds group files by name. A folder holds one file NAME.txt per group; letter case is ignored.
 * No function here keeps state. */
#ifndef SP_COUNTERS_CATALOG_H
#define SP_COUNTERS_CATALOG_H

#include <limits.h>
#include <stdbool.h>

#include "runtime/base/error.h"

#define SP_GROUP_PATH_VARIABLE "SCOPE_PROFILER_GROUP_PATH"

enum sp_shelf_kind {
    SP_SHELF_USER,       /* the folders of SCOPE_PROFILER_GROUP_PATH */
    SP_SHELF_OURS,       /* the installed groups of PAPI and the OS */
    SP_SHELF_LIKWID,     /* LIKWID's groups for this CPU */
    SP_SHELF_LIKWID_ANY, /* LIKWID's groups for every CPU */
};

/* Where LIKWID keeps its groups. Either string may be empty. */
struct sp_likwid_folders {
    char root[PATH_MAX];
    char architecture[64];
};

struct sp_shelf {
    enum sp_shelf_kind kind;
    const struct sp_likwid_folders *likwid; /* for LIKWID's shelves */
};

/* Whether a --group value is the path of a file rather than a name. */
bool sp_catalog_is_path(const char *name);

bool sp_catalog_find(struct sp_shelf shelf, const char *name, char path[PATH_MAX]);

/* Says that there is no such group, and names the nearest ones. Returns -1. */
int sp_catalog_fail_unknown(const char *name, const struct sp_likwid_folders *likwid,
                            struct sp_error *error);

/* Calls `visit` for each group, sorted by name. Fails only when memory runs out. */
int sp_catalog_list(struct sp_shelf shelf, void (*visit)(const char *path, void *context),
                    void *context);

#endif
