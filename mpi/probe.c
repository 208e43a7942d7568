/* The MPI program that `scope-profiler doctor` profiles. Rank 0 prints how many ranks answered,
 * and the MPI library's version. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length, rank, answers = 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(MPI_IN_PLACE, &answers, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Get_library_version(version, &length);
    if (rank == 0)
        printf("probe %d %.*s\n", answers, (int)strcspn(version, ",\n"), version);
    return MPI_Finalize();
}
