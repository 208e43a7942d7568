/* exchange ROUNDS ENDING: in each round of 50 ms, every rank sends to every other, and enters the
 * region "mark" between two readings of the true time, which go to the file truth-<rank>.
 * ENDING is "finalize", "kill", "finalize-kill", or "session" for a run without the launcher. */
#include <mpi.h>
#include <scope_profiler.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int rank, size;

/* Neither a preload nor a time namespace reaches this one. */
static long long true_ns(void)
{
    struct timespec now;
    syscall(SYS_clock_gettime, CLOCK_REALTIME, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void mark(FILE *truth)
{
    int region = sp_region("mark");
    for (int i = 0; i < 3; i++) {
        long long before = true_ns();
        sp_begin(region);
        long long after = true_ns();
        sp_end(region);
        fprintf(truth, "%lld %lld\n", before, after);
    }
}

static void pass_message(int sender, int receiver)
{
    if (rank == sender)
        MPI_Send(&rank, 1, MPI_INT, receiver, 0, MPI_COMM_WORLD);
    else
        MPI_Recv(&(int){0}, 1, MPI_INT, sender, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void exchange(int rounds)
{
    char name[32];
    snprintf(name, sizeof name, "truth-%d", rank);
    FILE *truth = fopen(name, "w");
    for (int round = 0; round < rounds; round++) {
        mark(truth);
        for (int peer = 0; peer < size; peer++) {
            int low = peer < rank ? peer : rank;
            int high = peer + rank - low;
            if (peer == rank)
                continue;
            pass_message(low, high);
            pass_message(high, low);
        }
        usleep(50000);
    }
    fclose(truth);
}

/* Slurm ends the others when one rank dies, so none dies before all are ready to. */
static void die_together(void)
{
    char name[32];
    snprintf(name, sizeof name, "ready-%d", rank);
    fclose(fopen(name, "w"));
    for (int peer = 0; peer < size; peer++)
        for (snprintf(name, sizeof name, "ready-%d", peer); access(name, F_OK) != 0;)
            usleep(10000);
    raise(SIGKILL);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (strcmp(argv[2], "session") == 0)
        sp_init("out", rank);
    exchange(atoi(argv[1]));
    if (strcmp(argv[2], "kill") == 0)
        die_together();
    sp_finalize();
    MPI_Finalize();
    if (strcmp(argv[2], "finalize-kill") == 0) {
        for (int i = 0; i < 5; i++) {
            sp_begin(sp_region("late"));
            sp_end(sp_region("late"));
        }
        die_together();
    }
    return 0;
}
