/* Loaded after MPI_Init(), on 2 ranks. It reaches the calls with large counts in three ways. */
#include <dlfcn.h>
#include <mpi.h>

#if MPI_VERSION >= 4
void exchange(void)
{
    char data[3] = {0};
    int rank;
    __typeof__(MPI_Ssend_c) *send;
    *(void **)&send = dlsym(RTLD_DEFAULT, "MPI_Ssend_c");
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        MPI_Send_c(data, 2, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        send(data, 3, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    }
    for (int i = 0; i < 2 && rank == 1; i++)
        PMPI_Recv_c(data, 3, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
#endif
