/* Much traffic between 2 ranks. Usage: traffic MODE COUNT. */
#include <mpi.h>
#include <pthread.h>
#include <scope_profiler.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 4 };

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): requests pass between functions
static int rank, count;
static MPI_Comm copies[THREADS];

/* Message i has i % 100 bytes. */
static void swap(MPI_Comm comm, int rounds)
{
    char in[100] = "";
    char out[100];
    MPI_Request requests[2];
    for (int i = 0; i < rounds; i++) {
        MPI_Irecv(out, 100, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &requests[0]);
        MPI_Isend(in, i % 100, MPI_CHAR, 1 - rank, i, comm, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
}

static void *swap_on_a_copy(void *parent)
{
    MPI_Comm own;
    MPI_Comm_dup(*(MPI_Comm *)parent, &own);
    swap(own, count);
    MPI_Comm_free(&own);
    return NULL;
}

static void *wait_for(void *request)
{
    MPI_Wait(request, MPI_STATUS_IGNORE);
    return NULL;
}

static void threads(void)
{
    pthread_t workers[THREADS];
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &copies[i]);
    /* The two ranks start them in opposite orders. */
    for (int i = 0; i < THREADS; i++)
        pthread_create(&workers[i], NULL, swap_on_a_copy, &copies[rank ? i : THREADS - 1 - i]);
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i], NULL);
    MPI_Request request;
    MPI_Irecv(&(int){0}, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &request);
    pthread_create(workers, NULL, wait_for, &request);
    MPI_Send(&rank, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
    pthread_join(workers[0], NULL);
}

static void poll_in_vain(void)
{
    int flag;
    MPI_Request request;
    MPI_Request none = MPI_REQUEST_NULL;
    MPI_Irecv(&(int){0}, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &request);
    for (int i = 0; i < count; i++) {
        MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
        MPI_Testall(1, &none, &flag, MPI_STATUSES_IGNORE);
        MPI_Iprobe(MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Send(&rank, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
    for (flag = 0; !flag;)
        MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

static void many_communicators(void)
{
    for (int i = 0; i < count; i++) {
        MPI_Comm comm;
        MPI_Comm_dup(MPI_COMM_SELF, &comm);
        MPI_Barrier(comm);
        MPI_Comm_free(&comm);
    }
}

int main(int argc, char **argv)
{
    const char *mode = argv[1];
    int level = strcmp(mode, "threads") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    count = (int)strtol(argv[2], NULL, 10);
    MPI_Init_thread(&argc, &argv, level, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (strcmp(mode, "own") == 0)
        sp_init("own", rank);
    sp_begin(sp_region("work"));
    if (strcmp(mode, "threads") == 0)
        threads();
    else if (strcmp(mode, "poll") == 0)
        poll_in_vain();
    else if (strcmp(mode, "communicators") == 0)
        many_communicators();
    else
        swap(MPI_COMM_WORLD, count);
    if (strcmp(mode, "kill") == 0) {
        MPI_Barrier(MPI_COMM_WORLD);
        raise(SIGKILL);
    }
    sp_end(sp_region("work"));
    return MPI_Finalize();
}
