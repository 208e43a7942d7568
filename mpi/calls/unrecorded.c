#include "mpi/calls/unrecorded.h"

#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

#include "mpi/calls/parameters.h"
#include "runtime/base/exports.h"
#include "runtime/base/imports.h"
#include "runtime/internal/link.h"

/* The parameters only travel through, so their number is all that matters. */
#define CALLS(X)                                                                                   \
    X(Isendrecv, (a, b, c, d, e, f, g, h, i, j, k, l))                                             \
    X(Isendrecv_c, (a, b, c, d, e, f, g, h, i, j, k, l))                                           \
    X(Isendrecv_replace, (a, b, c, d, e, f, g, h, i))                                              \
    X(Isendrecv_replace_c, (a, b, c, d, e, f, g, h, i))

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and lists
#define STUB(name, parameters)                                                                     \
    static void *real_##name;                                                                      \
    static int note_##name(EACH(WORD, parameters))                                                 \
    {                                                                                              \
        sp_library.mpi_note(SP_GAP_UNRECORDED_CALL,                                                \
                            "calls of MPI_Isendrecv and MPI_Isendrecv_replace are not recorded, "  \
                            "nor are their messages");                                             \
        return ((__typeof__(&note_##name))real_##name)parameters;                                  \
    }
// NOLINTEND(bugprone-macro-parentheses)
CALLS(STUB)

#define ROW(name, parameters) {"PMPI_" #name, &real_##name, (void *)note_##name},
static const struct call {
    const char *name;
    void **real, *stub;
} calls[] = {CALLS(ROW){0}};

/* An import that another tool defines stays that tool's. */
static void *find_stub(const struct sp_import *import, void *context)
{
    (void)context;
    for (const struct call *call = calls; call->name && !import->is_own; call++)
        if (*call->real && strcmp(import->name, call->name + (import->name[0] != 'P')) == 0) {
            void *first = dlsym(RTLD_DEFAULT, import->name);
            return !first || first == call->stub ? call->stub : NULL;
        }
    return NULL;
}

void sp_unrecorded_watch(void *library)
{
    for (const struct call *call = calls; call->name; call++) {
        void *plain = dlsym(library, call->name + 1);
        if (!plain || !(*call->real = dlsym(library, call->name)))
            continue;
        sp_exports_replace(*call->real, call->stub);
        sp_exports_replace(plain, call->stub);
    }
    if (real_Isendrecv)
        sp_imports_rebind(0, find_stub, NULL);
}
