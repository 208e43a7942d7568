/* Under scope-launch, on one rank. Prints the nanoseconds that the wrappers add to a call, by
 * timing the same calls through them and straight into the MPI library. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

#include "../timing.h"

enum { PASSES = 20000 };

struct mpi {
    __typeof__(MPI_Send) *send;
    __typeof__(MPI_Recv) *receive;
    __typeof__(MPI_Isend) *start_send;
    __typeof__(MPI_Irecv) *start_receive;
    __typeof__(MPI_Waitall) *wait;
    __typeof__(MPI_Allreduce) *reduce;
    __typeof__(MPI_Iprobe) *probe;
};

static double in, out;

static void blocking(const struct mpi *mpi)
{
    mpi->send(&in, 1, MPI_DOUBLE, 0, 1, MPI_COMM_WORLD);
    mpi->receive(&out, 1, MPI_DOUBLE, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void immediate(const struct mpi *mpi)
{
    MPI_Request requests[2];
    mpi->start_receive(&out, 1, MPI_DOUBLE, 0, 1, MPI_COMM_WORLD, &requests[0]);
    mpi->start_send(&in, 1, MPI_DOUBLE, 0, 1, MPI_COMM_WORLD, &requests[1]);
    mpi->wait(2, requests, MPI_STATUSES_IGNORE);
}

static void collective(const struct mpi *mpi)
{
    mpi->reduce(&in, &out, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void polling(const struct mpi *mpi)
{
    mpi->probe(0, 1, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
}

static double time_passes(void (*pass)(const struct mpi *), const struct mpi *mpi)
{
    double start = now_ns();
    for (int i = 0; i < PASSES; i++)
        pass(mpi);
    return (now_ns() - start) / PASSES;
}

static struct mpi find(void *library)
{
    return (struct mpi){dlsym(library, "MPI_Send"),    dlsym(library, "MPI_Recv"),
                        dlsym(library, "MPI_Isend"),   dlsym(library, "MPI_Irecv"),
                        dlsym(library, "MPI_Waitall"), dlsym(library, "MPI_Allreduce"),
                        dlsym(library, "MPI_Iprobe")};
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*pass)(const struct mpi *);
        int calls, messages;
    } patterns[] = {{"Send,Recv", blocking, 2, 2},
                    {"Irecv,Isend,Waitall", immediate, 3, 2},
                    {"Allreduce", collective, 1, 1},
                    {"Iprobe", polling, 1, 0}};
    enum { PATTERNS = sizeof patterns / sizeof *patterns };
    MPI_Init(&argc, &argv);
    Dl_info library;
    dladdr(dlsym(RTLD_NEXT, "MPI_Comm_rank"), &library);
    struct mpi wrapped = find(RTLD_DEFAULT);
    struct mpi bare = find(dlopen(library.dli_fname, RTLD_LAZY));
    double added[PATTERNS][ROUNDS];
    double clocks[ROUNDS];
    int messages = 0;
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < PATTERNS; i++) {
            double with = time_passes(patterns[i].pass, &wrapped);
            added[i][round] = (with - time_passes(patterns[i].pass, &bare)) / patterns[i].calls;
            messages += PASSES * patterns[i].messages;
        }
        clocks[round] = time_clock(PASSES);
    }
    for (int i = 0; i < PATTERNS; i++)
        printf("%s %f\n", patterns[i].name, median(added[i]));
    printf("clock %f\nmessages %d\n", median(clocks), messages);
    return MPI_Finalize();
}
