/* launched REGION CALLS [COMMAND]: enters a region some times, running the command inside the
 * first call. With -DUSE_MPI it is an MPI program. */
#include <scope_profiler.h>
#include <stdlib.h>
#ifdef USE_MPI
#include <mpi.h>
#endif

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
#ifdef USE_MPI
    MPI_Init(&argc, &argv);
#endif
    int region = sp_region(argv[1]);
    int status = 0;
    for (long call = 0; call < strtol(argv[2], NULL, 10); call++) {
        sp_begin(region);
        if (call == 0 && argc > 3)
            status = system(argv[3]); // NOLINT(cert-env33-c)
        sp_end(region);
    }
#ifdef USE_MPI
    MPI_Finalize();
#endif
    return status != 0;
}
