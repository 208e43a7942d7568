/* Rank 1 has more work, on one line. */
#include <mpi.h>
#include <unistd.h>

#include "work.h"

int main(int argc, char **argv)
{
    int rank;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    WORK(100);                 /* even */
    WORK(rank == 1 ? 900 : 0); /* uneven */
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int is_done = 0; !is_done; usleep(200))
        MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
