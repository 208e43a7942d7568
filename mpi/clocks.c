/* One rank of each node asks another for the time, along a binomial tree. Whatever the network did,
 * the answer was true at some instant between asking and hearing it, which bounds the offset. */
#include "mpi/clocks.h"

#include <limits.h>
#include <mpi.h>
#include <sys/stat.h>

#include "runtime/record/clock.h"

/* The first questions may have to open a connection. On a crowded node each takes a time slice. */
enum { LEAST_QUESTIONS = 4, MOST_QUESTIONS = 40, PATIENCE_NS = 100000000 };

enum { QUESTION, ANSWER, THANKS }; /* tags */
enum { EARLIEST, LATEST, ANSWER_SIZE };

static int64_t now(void)
{
    return sp_clock_ns(CLOCK_MONOTONIC);
}

static bool answer(MPI_Comm leaders, int asker, const struct sp_clock_offset *own)
{
    MPI_Status status;
    while (PMPI_Recv(NULL, 0, MPI_BYTE, asker, MPI_ANY_TAG, leaders, &status) == MPI_SUCCESS) {
        if (status.MPI_TAG == THANKS)
            return true;
        struct sp_clock_offset offset = sp_clock_offset_at(*own, now());
        int64_t times[ANSWER_SIZE] = {
            [EARLIEST] = offset.at_ns + offset.least_ns, [LATEST] = offset.at_ns + offset.most_ns};
        if (PMPI_Send(times, ANSWER_SIZE, MPI_INT64_T, asker, ANSWER, leaders) != MPI_SUCCESS)
            break;
    }
    return false;
}

static bool ask_once(MPI_Comm leaders, int source, struct sp_clock_offset *offset)
{
    int64_t times[ANSWER_SIZE];
    int64_t asked = now();
    if (PMPI_Sendrecv(NULL, 0, MPI_BYTE, source, QUESTION, times, ANSWER_SIZE, MPI_INT64_T, source,
                      ANSWER, leaders, MPI_STATUS_IGNORE) != MPI_SUCCESS)
        return false;
    int64_t answered = now();
    struct sp_clock_offset then = {times[EARLIEST] - answered, times[LATEST] - asked, asked, false};
    *offset = sp_clock_offset_at(then, answered);
    return true;
}

/* The quickest question gives one limit, and the quickest answer the other. */
static void narrow(struct sp_clock_offset *offset, struct sp_clock_offset earlier)
{
    earlier = sp_clock_offset_at(earlier, offset->at_ns);
    if (earlier.least_ns > offset->most_ns || earlier.most_ns < offset->least_ns)
        return;
    if (earlier.least_ns > offset->least_ns)
        offset->least_ns = earlier.least_ns;
    if (earlier.most_ns < offset->most_ns)
        offset->most_ns = earlier.most_ns;
}

static bool ask(MPI_Comm leaders, int source, struct sp_clock_offset *offset)
{
    bool succeeded = ask_once(leaders, source, offset);
    int64_t deadline = now() + PATIENCE_NS;
    for (int asked = 1; succeeded && asked < MOST_QUESTIONS; asked++) {
        if (asked >= LEAST_QUESTIONS && offset->at_ns > deadline)
            break;
        struct sp_clock_offset earlier = *offset;
        succeeded = ask_once(leaders, source, offset);
        narrow(offset, earlier);
    }
    return PMPI_Send(NULL, 0, MPI_BYTE, source, THANKS, leaders) == MPI_SUCCESS && succeeded;
}

/* Each round doubles the number of nodes that know the time. */
static bool spread(MPI_Comm leaders, struct sp_clock_offset *offset)
{
    int node = 0;
    int nodes = 1;
    PMPI_Comm_rank(leaders, &node);
    PMPI_Comm_size(leaders, &nodes);
    bool succeeded = true;
    for (int64_t knowing = 1; knowing < nodes; knowing *= 2) {
        if (node < knowing && node + knowing < nodes)
            succeeded &= answer(leaders, (int)(node + knowing), offset);
        else if (node >= knowing && node < 2 * knowing)
            succeeded &= ask(leaders, (int)(node - knowing), offset);
    }
    return succeeded;
}

/* A container can have a monotonic clock of its own. */
static int time_namespace(void)
{
    struct stat status = {0};
    stat("/proc/self/ns/time", &status);
    return (int)(status.st_ino & INT_MAX);
}

static void release(MPI_Comm *communicator)
{
    if (*communicator != MPI_COMM_NULL)
        PMPI_Comm_free(communicator);
}

static bool all_succeeded(MPI_Comm world, bool mine)
{
    int all = mine;
    return PMPI_Allreduce(MPI_IN_PLACE, &all, 1, MPI_INT, MPI_LAND, world) == MPI_SUCCESS && all;
}

/* `sharers` have this rank's clock. The first of each clock is in `leaders`, rank 0 leading. */
static bool group_by_clock(MPI_Comm world, MPI_Comm *sharers, MPI_Comm *leaders)
{
    MPI_Comm node = MPI_COMM_NULL;
    int place = -1;
    if (PMPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node) == MPI_SUCCESS &&
        PMPI_Comm_split(node, time_namespace(), 0, sharers) == MPI_SUCCESS)
        PMPI_Comm_rank(*sharers, &place);
    release(&node);
    int result = PMPI_Comm_split(world, place == 0 ? 0 : MPI_UNDEFINED, 0, leaders);
    return all_succeeded(world, place >= 0 && result == MPI_SUCCESS);
}

bool sp_compare_clocks(const void *communicator, int64_t rank_0_offset_ns,
                       struct sp_clock_offset *offset)
{
    MPI_Comm world = *(const MPI_Comm *)communicator;
    MPI_Comm sharers = MPI_COMM_NULL;
    MPI_Comm leaders = MPI_COMM_NULL;
    *offset = (struct sp_clock_offset){rank_0_offset_ns, rank_0_offset_ns, now(), true};
    bool succeeded = group_by_clock(world, &sharers, &leaders);
    if (succeeded) {
        succeeded = leaders == MPI_COMM_NULL || spread(leaders, offset);
        succeeded &= PMPI_Bcast(offset, sizeof *offset, MPI_BYTE, 0, sharers) == MPI_SUCCESS;
        succeeded = all_succeeded(world, succeeded);
    }
    release(&leaders);
    release(&sharers);
    return succeeded;
}
