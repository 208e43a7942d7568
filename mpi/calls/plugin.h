/* The plugin "calls": the wrappers themselves, which link the MPI library of this build. */
#ifndef SP_CALLS_PLUGIN_H
#define SP_CALLS_PLUGIN_H

enum sp_call {
#define WRAPPER(name, ...) SP_CALL_##name,
#include "mpi/calls/table.h"
    SP_CALLS
};

typedef void (*sp_function)(void);

struct sp_calls_plugin {
    /* Call it once, while MPI is running. `next` is what each wrapper calls in turn. */
    void (*start)(const sp_function next[SP_CALLS]);
    /* Call it just before MPI_Finalize(), once no call reaches the wrappers any more. */
    void (*stop)(void);
    sp_function wrappers[SP_CALLS]; /* NULL for the calls that this MPI lacks, which come last */
};

#endif
