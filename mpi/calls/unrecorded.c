#include "mpi/calls/unrecorded.h"

#include <stdint.h>

#include "mpi/calls/parameters.h"
#include "runtime/base/interpose.h"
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

#define ROWS(name, parameters)                                                                     \
    SP_WRAPPER(PMPI_##name, note_##name, SP_REDIRECT_ALL, &real_##name),                           \
        SP_WRAPPER(MPI_##name, note_##name, SP_REDIRECT_ALL),

void sp_unrecorded_watch(void *library)
{
    struct sp_wrapper wrappers[] = {CALLS(ROWS){0}};
    sp_interpose(&(struct sp_interposer){.wrappers = wrappers, .library = library});
}
