/* Hides the profiler's own MPI calls. Thread-safe. mpi_calls.c also defines those functions of
 * runtime/mpi_calls.h that must find the thread's lanes. */
#ifndef SP_RECORD_MPI_CALLS_H
#define SP_RECORD_MPI_CALLS_H

/* The calling thread's MPI calls between these two are the profiler's, and are not recorded. */
void sp_own_mpi_begin(void);
void sp_own_mpi_end(void);

#endif
