/* Preloaded wrappers of MPI_Pcontrol(), by which a program controls whichever tool profiles it. */
#include <stdatomic.h>
#include <stdint.h>

#include "mpi/calls/gate.h"
#include "runtime/base/interpose.h"
#include "runtime/internal/link.h"

/* The standard's third level asks for a flush, which a journal does not need. */
enum { DISABLED, ENABLED };

/* The arguments after the level are for other tools, which take integers and pointers. A caller
 * passes those in registers, just as to a function that is not variadic. */
#define PARAMETERS int level, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e
#define ARGUMENTS level, a, b, c, d, e

static void apply_level(int level)
{
    static atomic_int last = ENABLED;
    if ((level == DISABLED || level == ENABLED) && atomic_exchange(&last, level) != level &&
        sp_library_link())
        sp_library.hook_mpi_controlled(level == DISABLED);
}

static int control(void *_Atomic *next, const char *name, PARAMETERS)
{
    apply_level(level);
    if (!*next)
        *next = sp_next_definition_anywhere(name);
    int (*real)(int, ...) = (int (*)(int, ...)) * next;
    return real ? real(ARGUMENTS) : SP_NO_MPI;
}

SP_API int MPI_Pcontrol(PARAMETERS)
{
    static void *_Atomic next;
    return control(&next, __func__, ARGUMENTS);
}

SP_API int PMPI_Pcontrol(PARAMETERS)
{
    static void *_Atomic next;
    return control(&next, __func__, ARGUMENTS);
}
