#include "mpi/calls/next.h"

sp_function sp_next_functions[SP_CALLS];
