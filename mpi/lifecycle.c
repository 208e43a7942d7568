/* Preloaded wrappers of MPI_Init() and MPI_Finalize(). They link no MPI and need none of its types.
 * The PMPI names are wrapped too, because Open MPI's Fortran bindings call those. */
#include <stdbool.h>
#include <stddef.h>

#include "mpi/calls/gate.h"
#include "runtime/base/interpose.h"
#include "runtime/base/stack.h"
#include "runtime/internal/link.h"

/* One name may lead to the other, through the MPI library or another tool. */
static _Thread_local bool is_inside;

static bool enter(void (*const *hook)(void))
{
    if (is_inside || !sp_library_link())
        return false;
    is_inside = true;
    (*hook)();
    return true;
}

static void open_gate(void *context)
{
    (void)context;
    SP_LINKED_OWN_WORK_SCOPE;
    if (sp_library.hook_wants_mpi_calls())
        sp_gate_open();
}

static bool enter_init(void)
{
    sp_gate_expect_init();
    return enter(&sp_library.hook_mpi_starting);
}

static int leave_init(bool entered, int result)
{
    if (entered && result == 0) {
        sp_library.hook_mpi_started();
        if (sp_stack_call(SP_STACK_SMALL, open_gate, NULL) < 0)
            open_gate(NULL);
    }
    is_inside &= !entered;
    return result;
}

static int init(const char *name, int *argc, char ***argv)
{
    int (*real)(int *, char ***);
    if (!(*(void **)&real = sp_next_definition_anywhere(name)))
        return SP_NO_MPI;
    bool entered = enter_init();
    return leave_init(entered, real(argc, argv));
}

static int init_thread(const char *name, int *argc, char ***argv, int required, int *provided)
{
    int (*real)(int *, char ***, int, int *);
    if (!(*(void **)&real = sp_next_definition_anywhere(name)))
        return SP_NO_MPI;
    bool entered = enter_init();
    return leave_init(entered, real(argc, argv, required, provided));
}

static int finalize(const char *name)
{
    int (*real)(void);
    if (!(*(void **)&real = sp_next_definition_anywhere(name)))
        return SP_NO_MPI;
    sp_gate_close();
    bool entered = enter(&sp_library.hook_mpi_finalizing);
    int result = real();
    if (entered)
        sp_library.hook_mpi_finalized();
    is_inside &= !entered;
    return result;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is the start of names
#define DEFINE(prefix)                                                                             \
    SP_API int prefix##Init(int *argc, char ***argv)                                               \
    {                                                                                              \
        return init(__func__, argc, argv);                                                         \
    }                                                                                              \
    SP_API int prefix##Init_thread(int *argc, char ***argv, int required, int *provided)           \
    {                                                                                              \
        return init_thread(__func__, argc, argv, required, provided);                              \
    }                                                                                              \
    SP_API int prefix##Finalize(void)                                                              \
    {                                                                                              \
        return finalize(__func__);                                                                 \
    }
// NOLINTEND(bugprone-macro-parentheses)

DEFINE(MPI_)
DEFINE(PMPI_)
