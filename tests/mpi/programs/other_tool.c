/* Another tool on MPI's profiling interface, to preload. */
#include <mpi.h>
#include <stdio.h>

int MPI_Bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    if (type == MPI_INT && count == 3)
        fputs("the other tool saw it\n", stderr);
    return PMPI_Bcast(buffer, count, type, root, comm);
}
