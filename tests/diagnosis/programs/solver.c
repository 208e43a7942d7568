/* A solver with a fault planted in it: solver FAULT WORK [START-UP SKEW IN MS]
 *
 * FAULT is none, imbalance, turns, late or tiny. WORK is sleep, or spin for a fixed CPU time. */
#include <mpi.h>
#include <scope_profiler.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { STEPS = 16, UNIT_MS = 10, HALO = 512, TINY_MESSAGES = 20000 };

static int rank, size;
static const char *fault;
static bool spins;

static bool has(const char *name)
{
    return strcmp(fault, name) == 0;
}

static double cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return 1e3 * (double)now.tv_sec + 1e-6 * (double)now.tv_nsec;
}

static void work(const char *name, int milliseconds)
{
    sp_begin(sp_region(name));
    if (!spins)
        usleep(1000 * (useconds_t)milliseconds);
    for (double end = cpu_ms() + milliseconds; spins && cpu_ms() < end;)
        continue;
    sp_end(sp_region(name));
}

/* From the last rank to the first. */
static void pass(const char *name, int messages, int length)
{
    static double values[HALO];
    sp_begin(sp_region(name));
    for (int i = 0; i < messages; i++) {
        if (rank == size - 1)
            MPI_Send(values, length, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
        else if (rank == 0)
            MPI_Recv(values, length, MPI_DOUBLE, size - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    sp_end(sp_region(name));
}

static void step(int number)
{
    bool is_slow = has("imbalance") ? rank == size / 2 : has("turns") && rank == number % size;
    work("matvec", UNIT_MS);
    if (has("late") && rank == size - 1)
        work("pack", 3 * UNIT_MS);
    if (size > 1)
        pass("exchange", has("tiny") ? TINY_MESSAGES : 1, has("tiny") ? 1 : HALO);
    work("precond", is_slow ? 4 * UNIT_MS : UNIT_MS);
    double sum = 1;
    sp_begin(sp_region("allreduce"));
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    sp_end(sp_region("allreduce"));
}

int main(int argc, char **argv)
{
    fault = argv[1];
    spins = strcmp(argv[2], "spin") == 0;
    useconds_t skew_us = argc > 3 ? 1000 * (useconds_t)atoi(argv[3]) : 0;
    const char *launcher_rank = getenv("OMPI_COMM_WORLD_RANK");
    if (launcher_rank && strcmp(launcher_rank, "1") == 0)
        usleep(skew_us);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == 0)
        usleep(skew_us);
    for (int number = 0; number < STEPS; number++)
        step(number);
    MPI_Finalize();
    return 0;
}
