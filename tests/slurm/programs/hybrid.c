/* Each OpenMP thread of each rank enters the region "thread" once. */
#include <mpi.h>
#include <scope_profiler.h>

int main(int argc, char **argv)
{
    int provided;
    int region = sp_region("thread");
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
#pragma omp parallel
    {
        sp_begin(region);
        sp_end(region);
    }
    return MPI_Finalize();
}
