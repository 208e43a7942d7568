/* Rank 2 leaks 200 MB in small blocks, among others that every rank frees. With an argument it is
 * then killed, as by the kernel when memory runs out. */
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "scope_profiler.h"

enum { STEPS = 100, BLOCKS = 500, SIZE = 4000 };

static void *volatile kept;

int main(int count, char **words)
{
    int rank;
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    kept = malloc(20 << 20); /* @field */
    for (int step = 0; step < STEPS; step++) {
        sp_begin(sp_region("step"));
        for (int i = 0; i < BLOCKS; i++) {
            free(kept = malloc(SIZE / 4)); /* @scratch */
            if (rank == 2)
                memset(kept = malloc(SIZE), 1, SIZE); /* @leak */
        }
        sp_end(sp_region("step"));
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (count > 1 && rank == 2)
        raise(SIGKILL);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
