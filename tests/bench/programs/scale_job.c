/* scale_job mpi|serial THREADS REGIONS CALLS
 *
 * Under scope-launch, each thread enters each region that many times. With `mpi` the profile is
 * written in MPI_Finalize, and else by scope-merge at exit. Rank 0 prints its CPU seconds and its
 * peak memory after recording, and with `mpi` after the write. */
#include <mpi.h>
#include <pthread.h>
#include <scope_profiler.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

enum { MAX_THREADS = 256 };

static int thread_count, region_count;
static long calls;
static pthread_barrier_t all_threads;

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void report(int rank, const char *step, double start)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    if (rank == 0)
        printf("%s_seconds %f\n%s_peak %ld\n", step, cpu_seconds() - start, step,
               usage.ru_maxrss * 1024);
}

static void *record(void *unused)
{
    for (int i = 0; i < region_count; i++) {
        char name[32];
        snprintf(name, sizeof name, "region-%d", i);
        int region = sp_region(name);
        for (long call = 0; call < calls; call++) {
            sp_begin(region);
            sp_end(region);
        }
    }
    pthread_barrier_wait(&all_threads);
    return unused;
}

static void record_on_all_threads(void)
{
    pthread_t threads[MAX_THREADS];
    const int count = thread_count;
    pthread_barrier_init(&all_threads, NULL, (unsigned)count);
    for (int i = 1; i < count; i++)
        if (pthread_create(&threads[i], NULL, record, NULL) != 0)
            abort();
    record(NULL);
    for (int i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return EXIT_FAILURE;
    bool uses_mpi = strcmp(argv[1], "mpi") == 0;
    thread_count = (int)strtol(argv[2], NULL, 10);
    region_count = (int)strtol(argv[3], NULL, 10);
    calls = strtol(argv[4], NULL, 10);
    if (thread_count < 1 || thread_count > MAX_THREADS)
        return EXIT_FAILURE;
    int rank = 0;
    if (uses_mpi) {
        MPI_Init(&argc, &argv);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    }
    double start = cpu_seconds();
    record_on_all_threads();
    report(rank, "record", start);
    if (uses_mpi) {
        start = cpu_seconds();
        MPI_Finalize();
        report(rank, "write", start);
    }
    return EXIT_SUCCESS;
}
