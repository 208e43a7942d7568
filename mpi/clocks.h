/* Compares the clocks of a job's nodes. */
#ifndef SP_MPI_CLOCKS_H
#define SP_MPI_CLOCKS_H

#include "runtime/plugins/mpi.h"

/* The plugin's compare_clocks(). */
bool sp_compare_clocks(const void *communicator, int64_t rank_0_offset_ns,
                       struct sp_clock_offset *offset);

#endif
