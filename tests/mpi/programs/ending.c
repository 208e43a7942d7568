/* Programs of 2 ranks that end well with the plain MPI_Finalize(). Each argument adds a habit. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

enum { LARGE = 16 << 20 };

static int rank;
static char message[LARGE];

static int say_farewell(MPI_Comm comm, int key, void *value, void *context)
{
    (void)comm, (void)key, (void)value, (void)context;
    return MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
}

static int fail(MPI_Comm comm, int key, void *value, void *context)
{
    (void)comm, (void)key, (void)value, (void)context;
    return MPI_ERR_OTHER;
}

static void call_in_finalize(MPI_Comm_delete_attr_function *callback)
{
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, callback, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_free_keyval(&key);
}

static void use_mpi_io(void)
{
    MPI_File file;
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, rank, "x", 1, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

static void leave_sends_pending(void)
{
    static char buffer[LARGE + MPI_BSEND_OVERHEAD];
    MPI_Request request;
    MPI_Buffer_attach(buffer, sizeof buffer);
    MPI_Bsend(message, LARGE, MPI_CHAR, 1, 0, WORLD);
    MPI_Isend(message, LARGE, MPI_CHAR, 1, 0, WORLD, &request);
    MPI_Request_free(&request);
} // NOLINT(clang-analyzer-optin.mpi.MPI-Checker): freed, and not waited for

static void receive(int count)
{
    while (count-- > 0)
        MPI_Recv(message, LARGE, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

/* Of a process's main thread. One that spins is never put to sleep of its own accord. */
static long count_sleeps(int pid)
{
    char line[256];
    long count = -1;
    snprintf(line, sizeof line, "/proc/%d/status", pid);
    FILE *status = fopen(line, "r");
    while (status && fgets(line, sizeof line, status))
        sscanf(line, "voluntary_ctxt_switches: %ld", &count); // NOLINT(cert-err34-c)
    if (status)
        fclose(status);
    return count;
}

/* Rank 0 comes after two seconds, and not before rank 1 has slept 300 times. */
static void come_late(void)
{
    int other = getpid();
    MPI_Bcast(&other, 1, MPI_INT, 1, WORLD);
    if (rank != 0)
        return;
    long before = count_sleeps(other);
    sleep(2);
    while (count_sleeps(other) - before < 300)
        usleep(10000);
}

static void act(const char *habit)
{
    if (strcmp(habit, "farewell") == 0)
        rank == 0 ? call_in_finalize(say_farewell) : receive(1);
    if (strcmp(habit, "failing-callback") == 0 && rank == 0)
        call_in_finalize(fail);
    if (strcmp(habit, "mpi-io") == 0)
        use_mpi_io();
    if (strcmp(habit, "pending-sends") == 0)
        rank == 0 ? leave_sends_pending() : receive(2);
    if (strcmp(habit, "late") == 0)
        come_late();
    while (strcmp(habit, "awaits-exit") == 0 && rank == 0 && access("finalized", F_OK) < 0)
        usleep(1000);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Barrier(WORLD);
    for (int i = 1; i < argc; i++)
        act(argv[i]);
    MPI_Finalize();
    FILE *file = rank == 1 ? fopen("finalized", "w") : NULL;
    if (file)
        fclose(file);
    /* MPICH unbuffers stdout, where puts() is two writes, and the ranks' lines would mix. */
    return write(STDOUT_FILENO, "done\n", 5) != 5;
}
