/* Rare uses of MPI, on 2 ranks. The argument names one; test_mpi_edges.py has the right values. */
#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>
#include <scope_profiler.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define SELF MPI_COMM_SELF

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows few of the ways to end a request
static int rank;
static char in[4096], out[4096];
static MPI_Request request;
static char **arguments;

static void require(int condition)
{
    if (!condition)
        abort();
}

static void *cancel(void *context)
{
    MPI_Status status;
    int is_cancelled;
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &is_cancelled);
    require(is_cancelled);
    return context;
}

static void to_self(int bytes, int tag)
{
    MPI_Sendrecv(in, bytes, MPI_BYTE, 0, tag, out, 100, MPI_BYTE, 0, tag, SELF, MPI_STATUS_IGNORE);
}

/* The first cancelled send has left the log's window by the time that it is taken back. */
static void cancelled(void)
{
    MPI_Issend(in, 1000, MPI_BYTE, 0, 1, SELF, &request);
    for (int i = 0; i < 4000; i++)
        to_self(2, 2);
    cancel(NULL);
    MPI_Isend(in, 1001, MPI_BYTE, 0, 1, SELF, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Issend(in, 1002, MPI_BYTE, 0, 1, SELF, &request);
    MPI_Cancel(&request);
    MPI_Request_free(&request);
    to_self(1, 1);
}

/* The receive is there first, so MPI cannot cancel the send. */
static void too_late(void)
{
    MPI_Request receive;
    MPI_Irecv(out, 100, MPI_BYTE, 0, 1, SELF, &receive);
    MPI_Isend(in, 5, MPI_BYTE, 0, 1, SELF, &request);
    MPI_Wait(&receive, MPI_STATUS_IGNORE);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void cancelled_elsewhere(void)
{
    pthread_t thread;
    MPI_Issend(in, 1000, MPI_BYTE, 0, 1, SELF, &request);
    pthread_create(&thread, NULL, cancel, NULL);
    pthread_join(thread, NULL);
}

static void receive_and_free(int bytes, int source, int tag, MPI_Comm comm)
{
    static size_t used;
    MPI_Request own;
    MPI_Irecv(out + used, bytes, MPI_BYTE, source, tag, comm, &own);
    MPI_Request_free(&own);
    require(own == MPI_REQUEST_NULL);
    used += (size_t)bytes;
}

/* Rank 0 sends n bytes as its n-th message, once rank 1 has freed the requests for the first 20. */
static void freed(void)
{
    if (rank == 1) {
        receive_and_free(50, 0, 99, WORLD);
        MPI_Irecv(out, 1, MPI_BYTE, 0, 98, WORLD, &request);
        MPI_Cancel(&request);
        MPI_Request_free(&request);
        for (int i = 1; i < 20; i++)
            receive_and_free(50, i % 2 ? MPI_ANY_SOURCE : 0, i % 3 ? MPI_ANY_TAG : 7, WORLD);
        MPI_Recv_init(out + 2000, 50, MPI_BYTE, 0, 7, WORLD, &request);
        MPI_Start(&request);
        MPI_Request_free(&request);
    }
    MPI_Barrier(WORLD);
    for (int bytes = 1; bytes <= 21 && rank == 0; bytes++)
        MPI_Ssend(in, bytes, MPI_BYTE, 1, 7, WORLD);
    if (rank == 1)
        MPI_Recv(out + 3000, 50, MPI_BYTE, 0, 7, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
}

/* Neither a receive that fails nor a disconnection may notice that we keep the requests. */
static void freed_and_disconnected(void)
{
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    if (rank == 1) {
        receive_and_free(1, 0, 1, WORLD);
        receive_and_free(50, 0, 2, comm);
    }
    MPI_Barrier(WORLD);
    if (rank == 0) {
        MPI_Send(in, 2, MPI_BYTE, 1, 1, WORLD);
        MPI_Ssend(in, 3, MPI_BYTE, 1, 2, comm);
    }
    MPI_Barrier(WORLD);
    MPI_Comm_disconnect(&comm);
}

/* The file has 105 bytes. Through the second view, rank 0 sees 55 of them and rank 1 sees 50. */
static void reads(void)
{
    MPI_File file;
    MPI_Datatype block;
    MPI_Datatype pattern;
    MPI_File_open(WORLD, "./data", MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_read_at_all(file, 80L * rank, out, 80, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_read_at_all(file, 0, out, 180, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_read_at_all(file, 200, out, 10, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_seek(file, 60L * rank, MPI_SEEK_SET);
    MPI_File_write_all(file, in, 10, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_seek(file, 5, MPI_SEEK_CUR);
    MPI_File_read_all(file, out, 40, MPI_BYTE, MPI_STATUS_IGNORE);

    MPI_Type_contiguous(5, MPI_SHORT, &block);
    MPI_Type_create_resized(block, 0, 20, &pattern);
    MPI_Type_commit(&pattern);
    MPI_File_set_view(file, 10L * rank, MPI_SHORT, pattern, "native", MPI_INFO_NULL);
    MPI_File_read_all(file, out, 8, MPI_SHORT, MPI_STATUS_IGNORE);
    MPI_File_write(file, in, 3, MPI_SHORT, MPI_STATUS_IGNORE);
    MPI_File_read_all(file, out, 40, MPI_SHORT, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, 0, out, 40, MPI_SHORT, MPI_STATUS_IGNORE);
#ifndef OPEN_MPI /* there, these never end */
    MPI_File_iread_at_all(file, 5, out, 40, MPI_SHORT, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_read_at_all_begin(file, 10, out, 40, MPI_SHORT);
    MPI_File_read_at_all_end(file, out, MPI_STATUS_IGNORE);
#endif
    for (int size = 400; size >= 40; size /= 10) {
        MPI_Barrier(WORLD);
        MPI_File_set_size(file, size);
        MPI_File_read_at_all(file, 0, out, 40, MPI_SHORT, MPI_STATUS_IGNORE);
    }
    MPI_File_close(&file);
    MPI_Type_free(&pattern);
    MPI_Type_free(&block);
}

static void ordered(void)
{
    MPI_File file;
    MPI_File_open(WORLD, "./data", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
    MPI_File_read_ordered(file, out, 80, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

/* Rank 0 sends 1 byte on the first and 2 on the second, and rank 1 receives them in the other
 * order. */
static void cross(MPI_Comm first, MPI_Comm second, int tag)
{
    MPI_Request requests[2];
    if (rank == 0) {
        MPI_Isend(in, 1, MPI_BYTE, 1, tag, first, &requests[0]);
        MPI_Isend(in, 2, MPI_BYTE, 1, tag, second, &requests[1]);
    } else {
        MPI_Irecv(out, 2, MPI_BYTE, 0, tag, second, &requests[0]);
        MPI_Irecv(out + 2, 2, MPI_BYTE, 0, tag, first, &requests[1]);
    }
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void made_earlier(void)
{
    MPI_Comm twins[2];
    MPI_Comm children[2];
    MPI_Comm grid;
    MPI_Comm_dup(WORLD, &twins[0]);
    MPI_Comm_dup(WORLD, &twins[1]);
    MPI_Cart_create(WORLD, 1, (int[]){2}, (int[]){0}, 0, &grid);
    require(sp_init("out", -1) == 0);
    cross(twins[0], twins[1], 1);
    cross(WORLD, grid, 2);
    MPI_Comm_dup(twins[0], &children[0]);
    MPI_Comm_dup(twins[1], &children[1]);
    cross(children[0], children[1], 3);
    sp_finalize();
}

static void load_library(void)
{
    void *library = dlopen(arguments[2], RTLD_LAZY);
    void (*exchange)(void) = NULL;
    require(library && (*(void **)&exchange = dlsym(library, "exchange")));
    exchange();
}

#if MPI_VERSION >= 4
static void new_calls(void)
{
    MPI_Isendrecv(in, 1, MPI_BYTE, !rank, 0, out, 1, MPI_BYTE, !rank, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Barrier_init(WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
}

static int without_init(void)
{
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Barrier(comm);
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    return MPI_Session_finalize(&session);
}
#endif
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

#define RUN(name)                                                                                  \
    if (strcmp(argv[1], #name) == 0)                                                               \
    name()

int main(int argc, char **argv)
{
    int level = strcmp(argv[argc - 1], "threads") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE;
    arguments = argv;
#if MPI_VERSION >= 4
    if (strcmp(argv[1], "without_init") == 0)
        return without_init();
#endif
    MPI_Init_thread(&argc, &argv, level, &level);
    MPI_Comm_rank(WORLD, &rank);
    RUN(cancelled);
    RUN(too_late);
    RUN(cancelled_elsewhere);
    RUN(freed);
    RUN(freed_and_disconnected);
    RUN(reads);
    RUN(ordered);
    RUN(made_earlier);
    RUN(load_library);
#if MPI_VERSION >= 4
    RUN(new_calls);
#endif
    return MPI_Finalize();
}
