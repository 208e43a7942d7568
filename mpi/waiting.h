/* Waits for other ranks without keeping a CPU from them, as MPI_Wait() would by spinning. */
#ifndef SP_MPI_WAITING_H
#define SP_MPI_WAITING_H

#include <math.h>
#include <mpi.h>
#include <stdbool.h>
#include <unistd.h>

#include "runtime/base/times.h"
#include "runtime/plugins/mpi.h"

/* Returns whether the request has completed, without error, within the time. */
static inline bool sp_mpi_wait_at_most(MPI_Request *request, double seconds)
{
    enum { SPIN_NS = 1000000 }; /* ranks that come together lose no time by sleeping */
    int64_t start_ns = sp_clock_ns(CLOCK_MONOTONIC);
    int is_complete = 0;
    while (PMPI_Test(request, &is_complete, MPI_STATUS_IGNORE) == MPI_SUCCESS) {
        int64_t waited_ns = sp_clock_ns(CLOCK_MONOTONIC) - start_ns;
        if (is_complete || (double)waited_ns > seconds * 1e9)
            return is_complete;
        if (waited_ns > SPIN_NS)
            usleep(SP_PROGRESS_PAUSE_US);
    }
    return false;
}

/* `status` is that of the call which has started the request. */
static inline bool sp_mpi_wait(int status, MPI_Request *request)
{
    return status == MPI_SUCCESS && sp_mpi_wait_at_most(request, INFINITY);
}

#endif
