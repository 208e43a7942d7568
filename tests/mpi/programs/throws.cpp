// An error handler that throws, as C++ programs have.
#include <mpi.h>

static void fail(MPI_Comm *, int *code, ...)
{
    throw *code;
}

int main(int argc, char **argv)
{
    MPI_Errhandler handler;
    MPI_Init(&argc, &argv);
    MPI_Comm_create_errhandler(fail, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    try {
        MPI_Send(&argc, 1, MPI_INT, 77, 0, MPI_COMM_WORLD);
    } catch (int) {
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
