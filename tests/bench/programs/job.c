/* job profiled EVENTS   records that many empty regions on each rank, and times sp_finalize()
 * job plain EVENTS      the same with nothing recording
 * job raw BYTES         times a collective write of that many bytes from each rank
 *
 * Prints the largest time and peak memory of any rank. */
#include <mpi.h>
#include <scope_profiler.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

static void require(bool condition, const char *step)
{
    if (condition)
        return;
    fprintf(stderr, "job: %s failed\n", step);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static double time_finalize(int rank, int events, bool profiled)
{
    require(!profiled || sp_init("profile", rank) == SP_OK, "sp_init");
    int region = sp_region("empty");
    for (int i = 0; i < events; i++) {
        sp_begin(region);
        sp_end(region);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    require(!profiled || sp_finalize() == SP_OK, "sp_finalize");
    return MPI_Wtime() - start;
}

static double time_raw_write(int rank, int size)
{
    char *bytes = malloc(size);
    if (!bytes)
        abort();
    memset(bytes, 1, size);
    MPI_File file;
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    int mode = MPI_MODE_CREATE | MPI_MODE_WRONLY;
    require(!MPI_File_open(MPI_COMM_WORLD, "raw.bin", mode, MPI_INFO_NULL, &file), "open");
    MPI_Offset offset = (MPI_Offset)rank * size;
    require(!MPI_File_write_at_all(file, offset, bytes, size, MPI_BYTE, MPI_STATUS_IGNORE),
            "write");
    require(!MPI_File_close(&file), "close");
    double seconds = MPI_Wtime() - start;
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        remove("raw.bin");
    free(bytes);
    return seconds;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    require(argc == 3, "reading the arguments");
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int amount = (int)strtol(argv[2], NULL, 10);
    double seconds = strcmp(argv[1], "raw") == 0
                         ? time_raw_write(rank, amount)
                         : time_finalize(rank, amount, strcmp(argv[1], "profiled") == 0);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    double own[] = {seconds, (double)usage.ru_maxrss * 1024};
    double largest[2];
    MPI_Reduce(own, largest, 2, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("seconds %f\npeak_rss %.0f\n", largest[0], largest[1]);
    return MPI_Finalize();
}
