/* Each family of calls in a region of its name, on 3 ranks. test_mpi_families.py has the sums. */
#include <mpi.h>
#include <scope_profiler.h>
#include <stddef.h>

#define WORLD MPI_COMM_WORLD
#define WAITED(call, ...) (call(__VA_ARGS__, &request), MPI_Wait(&request, MPI_STATUS_IGNORE))
#define BOTH(blocking, immediate, ...) (blocking(__VA_ARGS__), WAITED(immediate, __VA_ARGS__))

/* The test may have renamed the calls to their forms with large counts. */
#ifdef MPI_Send
typedef MPI_Count block_count;
typedef MPI_Aint block_offset;
#else
typedef int block_count, block_offset;
#endif

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows few of the ways to end a request
static int rank, left, right;
static int in[4096], out[4096];
static MPI_Request request;

static void require(int condition)
{
    if (!condition)
        MPI_Abort(WORLD, 3);
}

/* Tag n carries n ints to the right, and is completed in a way of its own. */
static MPI_Request *post(int tag)
{
    static MPI_Request requests[2];
    requests[0] = MPI_REQUEST_NULL;
    MPI_Irecv(out, 100, MPI_INT, MPI_ANY_SOURCE, tag, WORLD, &requests[1]);
    MPI_Ssend(in, tag, MPI_INT, right, tag, WORLD);
    return requests;
}

static void completions(void)
{
    int flag = 0;
    int indices[2];
    MPI_Status statuses[2];
    MPI_Wait(post(1) + 1, statuses);
    require(statuses[0].MPI_SOURCE == left && statuses[0].MPI_TAG == 1);
    MPI_Waitany(2, post(2), indices, MPI_STATUS_IGNORE);
    MPI_Waitsome(2, post(3), &flag, indices, MPI_STATUSES_IGNORE);
    MPI_Waitall(2, post(4), statuses);
    require(statuses[1].MPI_TAG == 4);
    MPI_Request *requests;
    for (requests = post(5), flag = 0; !flag;)
        MPI_Test(requests + 1, &flag, MPI_STATUS_IGNORE);
    for (requests = post(6), flag = 0; !flag;)
        MPI_Testany(2, requests, indices, &flag, statuses);
    for (requests = post(7), flag = 0; !flag;)
        MPI_Testsome(2, requests, &flag, indices, statuses);
    for (requests = post(8), flag = 0; !flag;)
        MPI_Testall(2, requests, &flag, MPI_STATUSES_IGNORE);
    for (requests = post(9), flag = 0; !flag;)
        MPI_Request_get_status(requests[1], &flag, MPI_STATUS_IGNORE);
    MPI_Wait(requests + 1, MPI_STATUS_IGNORE);

    MPI_Request many[200];
    for (int i = 0; i < 100; i++) {
        MPI_Irecv(out + 10 * i, 10, MPI_INT, left, 10, WORLD, &many[i]);
        MPI_Isend(in, 10, MPI_INT, right, 10, WORLD, &many[100 + i]);
    }
    MPI_Waitall(200, many, MPI_STATUSES_IGNORE);
}

static void persistent_and_matched(void)
{
    MPI_Request requests[4];
    MPI_Recv_init(out, 100, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, &requests[0]);
    MPI_Send_init(in, 1, MPI_INT, right, 1, WORLD, &requests[1]);
    MPI_Recv_init(out, 100, MPI_INT, MPI_PROC_NULL, 1, WORLD, &requests[2]);
    MPI_Send_init(in, 1, MPI_INT, MPI_PROC_NULL, 1, WORLD, &requests[3]);
    for (int round = 0; round < 3; round++) {
        MPI_Startall(4, requests);
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    }
    for (int i = 0; i < 4; i++)
        MPI_Request_free(&requests[i]);

    MPI_Message message;
    MPI_Isend(in, 2, MPI_INT, right, 2, WORLD, &request);
    MPI_Request_free(&request);
    MPI_Mprobe(MPI_ANY_SOURCE, 2, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(out, 100, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Issend(in, 3, MPI_INT, right, 3, WORLD, &requests[0]);
    for (int flag = 0; !flag;)
        MPI_Improbe(left, 3, WORLD, &flag, &message, MPI_STATUS_IGNORE);
    MPI_Imrecv(out, 100, MPI_INT, &message, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Sendrecv_replace(out, 4, MPI_INT, right, 4, left, 4, WORLD, MPI_STATUS_IGNORE);
    MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(out, 1, MPI_INT, &message, MPI_STATUS_IGNORE);

    MPI_Irecv(out, 1, MPI_INT, left, 99, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void failures(void)
{
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    require(MPI_Send(in, 1, MPI_INT, 77, 0, WORLD) != MPI_SUCCESS);
    require(MPI_Send(in, 1, MPI_DATATYPE_NULL, 0, 0, WORLD) != MPI_SUCCESS);
    require(MPI_Barrier(MPI_COMM_NULL) != MPI_SUCCESS);
    require(MPI_Wait(NULL, MPI_STATUS_IGNORE) != MPI_SUCCESS);
    MPI_Irecv(out, 1, MPI_INT, left, 2, WORLD, &request);
    MPI_Send(in, 2, MPI_INT, right, 2, WORLD);
    require(MPI_Waitall(1, &request, MPI_STATUSES_IGNORE) != MPI_SUCCESS);
    MPI_Recv_init(out, 1, MPI_INT, left, 3, WORLD, &request);
    MPI_Start(&request);
    MPI_Send(in, 2, MPI_INT, right, 3, WORLD);
    MPI_Barrier(WORLD);
    require(MPI_Waitall(1, &request, MPI_STATUSES_IGNORE) != MPI_SUCCESS);
    MPI_Wait(post(1) + 1, MPI_STATUS_IGNORE);
}

/* MPICH completes what it can when one request fails, and keeps a persistent one that has. */
static void partial_failures(void)
{
    int flag = 0;
    MPI_Request requests[3];
    for (int tag = 0; tag < 3; tag++)
        MPI_Irecv(out + tag, 1, MPI_INT, left, tag, WORLD, &requests[tag]);
    MPI_Send(in, 1, MPI_INT, right, 0, WORLD);
    MPI_Send(in, 2, MPI_INT, right, 1, WORLD);
    MPI_Sendrecv(in, 0, MPI_INT, right, 9, out, 0, MPI_INT, left, 9, WORLD, MPI_STATUS_IGNORE);
    MPI_Testall(3, requests, &flag, MPI_STATUSES_IGNORE);
    MPI_Cancel(&requests[2]);
    while (!flag)
        MPI_Testall(3, requests, &flag, MPI_STATUSES_IGNORE);

    MPI_Recv_init(out, 1, MPI_INT, left, 3, WORLD, &request);
    MPI_Start(&request);
    MPI_Send(in, 2, MPI_INT, right, 3, WORLD);
    require(MPI_Wait(&request, MPI_STATUS_IGNORE) != MPI_SUCCESS);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static int wait_for_both(MPI_Comm comm, int key, void *requests, void *context)
{
    (void)comm, (void)key, (void)context;
    return MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

/* Two receives end inside another call. One's handle is used again, and the other stays. */
static void callbacks(void)
{
    int key;
    MPI_Comm comm;
    MPI_Message message;
    MPI_Request requests[2];
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, wait_for_both, &key, NULL);
    MPI_Comm_set_attr(comm, key, requests);
    MPI_Irecv(out, 1, MPI_INT, left, 1, WORLD, &requests[0]);
    MPI_Recv_init(out + 1, 1, MPI_INT, left, 1, WORLD, &requests[1]);
    MPI_Start(&requests[1]);
    for (int i = 0; i < 3; i++)
        MPI_Send(in, 1, MPI_INT, right, 1, WORLD);
    MPI_Comm_free(&comm);
    MPI_Mprobe(left, 1, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Imrecv(out, 1, MPI_INT, &message, &requests[0]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void collectives(void)
{
    const block_count counts[] = {1, 2, 3};
    const block_offset offsets[] = {0, 16, 32};
    const block_count mine[] = {rank + 1, rank + 1, rank + 1};
    const MPI_Datatype types[] = {MPI_CHAR, MPI_SHORT, MPI_INT};
    const MPI_Datatype my_types[] = {types[rank], types[rank], types[rank]};
    const void *from = rank == 1 ? MPI_IN_PLACE : in;
    void *to = rank == 1 ? MPI_IN_PLACE : out;
    int unless_root = rank != 1;
    BOTH(MPI_Barrier, MPI_Ibarrier, WORLD);
    BOTH(MPI_Bcast, MPI_Ibcast, out, 2, MPI_INT, 1, WORLD);
    BOTH(MPI_Reduce, MPI_Ireduce, from, out, 3, MPI_INT, MPI_SUM, 1, WORLD);
    BOTH(MPI_Allreduce, MPI_Iallreduce, in, out, 4, MPI_INT, MPI_SUM, WORLD);
    BOTH(MPI_Scan, MPI_Iscan, in, out, 5, MPI_INT, MPI_SUM, WORLD);
    BOTH(MPI_Exscan, MPI_Iexscan, in, out, 6, MPI_INT, MPI_SUM, WORLD);
    BOTH(MPI_Reduce_scatter, MPI_Ireduce_scatter, in, out, counts, MPI_INT, MPI_SUM, WORLD);
    BOTH(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, in, out, 7, MPI_INT, MPI_SUM, WORLD);
    BOTH(MPI_Gather, MPI_Igather, from, 8 * unless_root, MPI_INT, out, 8, MPI_INT, 1, WORLD);
    BOTH(MPI_Gatherv, MPI_Igatherv, from, mine[0] * unless_root, MPI_INT, out,
         unless_root ? NULL : counts, offsets, MPI_INT, 1, WORLD);
    BOTH(MPI_Scatter, MPI_Iscatter, in, 9, MPI_INT, to, 9 * unless_root, MPI_INT, 1, WORLD);
    BOTH(MPI_Scatterv, MPI_Iscatterv, in, unless_root ? NULL : counts, offsets, MPI_INT, to,
         mine[0] * unless_root, MPI_INT, 1, WORLD);
    BOTH(MPI_Allgather, MPI_Iallgather, in, 10, MPI_INT, out, 10, MPI_INT, WORLD);
    BOTH(MPI_Allgatherv, MPI_Iallgatherv, MPI_IN_PLACE, 0, MPI_INT, out, counts, offsets, MPI_INT,
         WORLD);
    BOTH(MPI_Alltoall, MPI_Ialltoall, MPI_IN_PLACE, 0, MPI_INT, out, 11, MPI_INT, WORLD);
    BOTH(MPI_Alltoallv, MPI_Ialltoallv, in, mine, offsets, MPI_INT, out, counts, offsets, MPI_INT,
         WORLD);
    BOTH(MPI_Alltoallw, MPI_Ialltoallw, in, counts, offsets, types, out, mine, offsets, my_types,
         WORLD);
}

static void neighbours(void)
{
    const block_count counts[] = {2, 2};
    const block_offset offsets[] = {0, 16};
    const int weights[] = {2};
    const MPI_Aint addresses[] = {0, 64};
    const MPI_Datatype types[] = {MPI_SHORT, MPI_SHORT};
    MPI_Comm line;
    MPI_Comm ring;
    MPI_Cart_create(WORLD, 1, (int[]){3}, (int[]){0}, 0, &line);
    BOTH(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, in, 1, MPI_INT, out, 1, MPI_INT, line);
    BOTH(MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, in, 2, MPI_INT, out, counts, offsets,
         MPI_INT, line);
    BOTH(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, in, 3, MPI_INT, out, 3, MPI_INT, line);
    BOTH(MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, in, counts, addresses, types, out, counts,
         addresses, types, line);
    MPI_Dist_graph_create_adjacent(WORLD, 1, &left, weights, 1, &right, weights, MPI_INFO_NULL, 0,
                                   &ring);
    BOTH(MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, in, counts, offsets, MPI_INT, out, counts,
         offsets, MPI_INT, ring);
}

/* Its first rank sends tag ints to its second, or to the first of the other group. */
static void use(MPI_Comm comm, int tag, const char *name)
{
    int own;
    int is_inter;
    if (comm == MPI_COMM_NULL)
        return;
    MPI_Comm_set_name(comm, name);
    MPI_Comm_rank(comm, &own);
    MPI_Comm_test_inter(comm, &is_inter);
    request = MPI_REQUEST_NULL;
    if (is_inter ? rank == 0 : own == 0)
        MPI_Send(in, tag, MPI_INT, !is_inter, tag, comm);
    else if (own == !is_inter)
        MPI_Irecv(out, 100, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &request);
    MPI_Comm_free(&comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void communicators(void)
{
    MPI_Comm comm;
    MPI_Comm side;
    MPI_Comm bridge;
    MPI_Group group;
    MPI_Comm_dup(WORLD, &comm);
    use(comm, 1, "first");
    WAITED(MPI_Comm_idup, WORLD, &comm);
    use(comm, 2, "second");
    MPI_Comm_split(WORLD, rank == 1 ? MPI_UNDEFINED : 0, -rank, &comm);
    use(comm, 3, "ends");
    MPI_Comm_group(WORLD, &group);
    MPI_Group_incl(group, 2, (int[]){1, 2}, &group);
    for (int tag = 4; tag <= 5 && rank > 0; tag++) {
        MPI_Comm_create_group(WORLD, group, 0, &comm);
        use(comm, tag, tag == 4 ? "pair" : "pair again");
    }
    MPI_Comm_split(WORLD, rank > 0, -rank, &side);
    MPI_Intercomm_create(side, 0, WORLD, rank > 0 ? 0 : 2, rank == 1 ? 0 : 50, &bridge);
    MPI_Comm_set_name(bridge, "bridge");
    MPI_Bcast(out, 2, MPI_INT, rank == 0 ? 1 : rank == 1 ? MPI_ROOT : MPI_PROC_NULL, bridge);
    MPI_Intercomm_merge(bridge, rank == 0, &comm);
    use(comm, 6, "merged");
    use(bridge, 7, "bridge");
}

static void one_sided(void)
{
    MPI_Comm reversed;
    MPI_Win window;
    int *memory;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    MPI_Win_allocate(4096, sizeof(int), MPI_INFO_NULL, reversed, &memory, &window);
    MPI_Comm_free(&reversed);
    int target = 2 - right;
    MPI_Win_fence(0, window);
    MPI_Put(in, 1, MPI_INT, target, 0, 1, MPI_INT, window);
    MPI_Put(in, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, window);
    MPI_Get(out, 2, MPI_INT, target, 10, 2, MPI_INT, window);
    MPI_Accumulate(in, 3, MPI_INT, target, 20, 3, MPI_INT, MPI_SUM, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    MPI_Win_lock_all(0, window);
    MPI_Get_accumulate(in, 4, MPI_INT, out, 4, MPI_INT, target, 30, 4, MPI_INT, MPI_SUM, window);
    MPI_Fetch_and_op(NULL, out + 10, MPI_INT, target, 40, MPI_NO_OP, window);
    MPI_Compare_and_swap(in, in + 1, out + 11, MPI_INT, target, 50, window);
    WAITED(MPI_Rput, in, 5, MPI_INT, target, 60, 5, MPI_INT, window);
    WAITED(MPI_Rget, out + 20, 6, MPI_INT, target, 70, 6, MPI_INT, window);
    MPI_Win_flush(target, window);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}

static void files(void)
{
    MPI_File file;
    MPI_Offset mine = 400 * (MPI_Offset)rank;
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, mine, in, 100, MPI_INT, MPI_STATUS_IGNORE);
    WAITED(MPI_File_iwrite_at, file, mine, in, 2, MPI_INT);
    MPI_File_write_at_all_begin(file, mine, in, 3, MPI_INT);
    MPI_File_write_at_all_end(file, in, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_Barrier(WORLD);
    MPI_File_read_at(file, 1180, out, 100, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_read_all(file, out, 6, MPI_INT, MPI_STATUS_IGNORE);
    WAITED(MPI_File_iread_at, file, mine, out, 7, MPI_INT);
    MPI_File_read_at_all_begin(file, mine, out, 8, MPI_INT);
    MPI_File_read_at_all_end(file, out, MPI_STATUS_IGNORE);
    MPI_File_read_ordered(file, out, 9, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

#define FAMILY(name)                                                                               \
    {                                                                                              \
#name, name                                                                                \
    }

int main(int argc, char **argv)
{
    const struct {
        const char *name;
        void (*run)(void);
    } families[] = {FAMILY(completions), FAMILY(persistent_and_matched),
                    FAMILY(failures),    FAMILY(partial_failures),
                    FAMILY(callbacks),   FAMILY(collectives),
                    FAMILY(neighbours),  FAMILY(communicators),
                    FAMILY(one_sided),   FAMILY(files)};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    left = (rank + 2) % 3;
    right = (rank + 1) % 3;
    for (size_t i = 0; i < sizeof families / sizeof *families; i++) {
        int region = sp_region(families[i].name);
        sp_begin(region);
        families[i].run();
        sp_end(region);
        MPI_Barrier(WORLD);
    }
    return MPI_Finalize();
}
