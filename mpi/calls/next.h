/* The functions that the wrappers stand in front of. A call through these is never recorded. */
#ifndef SP_CALLS_NEXT_H
#define SP_CALLS_NEXT_H

#include <mpi.h>

#include "mpi/calls/plugin.h"
#include "runtime/base/compiler.h"

/* Set once, when the plugin starts. */
extern SP_PRIVATE sp_function sp_next_functions[SP_CALLS];

#define SP_NEXT(name) ((__typeof__(&PMPI_##name))sp_next_functions[SP_CALL_##name])

#endif
