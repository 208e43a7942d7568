/* On 4 ranks. exchange.F90 and exchange.py do the same, and test_mpi_calls.py has the sums. It is
 * C++ as well. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    static double values[200];
    static int numbers[2][100];
    char letters[2][8] = {""};
    int rank;
    MPI_Comm half;
    MPI_Datatype vector;
    MPI_Request requests[2];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
    MPI_Comm_set_name(half, "half");
    MPI_Type_vector(3, 2, 5, MPI_DOUBLE, &vector);
    MPI_Type_commit(&vector);

    if (rank >= 2)
        MPI_Send(values, 2, vector, 1, 7, half);
    else
        MPI_Recv(values, 4, vector, MPI_ANY_SOURCE, MPI_ANY_TAG, half, MPI_STATUS_IGNORE);

    numbers[1][0] = rank;
    MPI_Irecv(numbers[0], 100, MPI_INT, MPI_ANY_SOURCE, 3, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(numbers[1], 10 * (rank + 1), MPI_INT, (rank + 1) % 4, 3, MPI_COMM_WORLD,
              &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);

    MPI_Sendrecv(letters[0], 5, MPI_CHAR, rank > 0 ? rank - 1 : MPI_PROC_NULL, 9, letters[1], 8,
                 MPI_CHAR, rank < 3 ? rank + 1 : MPI_PROC_NULL, 9, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);

    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, values, 1, vector, half);
    MPI_Bcast(numbers[0], 3, MPI_INT, 0, half);
    values[0] = numbers[0][0];
    MPI_Allreduce(MPI_IN_PLACE, values, 6, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%d\n", (int)values[0]);
    MPI_Type_free(&vector);
    MPI_Comm_free(&half);
    return MPI_Finalize();
}
