#include "mpi/finalizing.h"

#include <mpi.h>

#include "runtime/record/clock.h"

enum { ARRIVAL, VOTE, STEPS };

/* A rank that gives up leaves its steps pending, for the others to complete when they come. */
static struct {
    MPI_Comm *communicator; /* of a meeting that has failed */
    MPI_Request steps[STEPS];
    int all_waited;
} meeting;

static int end_failed_meeting(MPI_Comm self, int key, void *value, void *context)
{
    (void)self, (void)key, (void)value, (void)context;
    if (meeting.communicator) {
        PMPI_Wait(&meeting.steps[ARRIVAL], MPI_STATUS_IGNORE);
        PMPI_Wait(&meeting.steps[VOTE], MPI_STATUS_IGNORE);
        PMPI_Comm_free(meeting.communicator);
    }
    return MPI_SUCCESS;
}

/* The attribute that is set first is deleted last. */
void sp_expect_finalize(void)
{
    int key;
    if (PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, end_failed_meeting, &key, NULL) ==
        MPI_SUCCESS) {
        PMPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
        PMPI_Comm_free_keyval(&key);
    }
}

static bool completes_within(MPI_Request *request, double seconds)
{
    int64_t deadline_ns = sp_clock_ns(CLOCK_MONOTONIC) + (int64_t)(seconds * 1e9);
    int is_complete = 0;
    while (PMPI_Test(request, &is_complete, MPI_STATUS_IGNORE) == MPI_SUCCESS)
        if (is_complete || sp_clock_ns(CLOCK_MONOTONIC) > deadline_ns)
            return is_complete;
    return false;
}

bool sp_meet_to_finalize(void *communicator, double patience_s)
{
    MPI_Comm world = *(MPI_Comm *)communicator;
    MPI_Request *steps = meeting.steps;
    steps[ARRIVAL] = steps[VOTE] = MPI_REQUEST_NULL;
    bool has_waited = PMPI_Ibarrier(world, &steps[ARRIVAL]) == MPI_SUCCESS &&
                      completes_within(&steps[ARRIVAL], patience_s);
    meeting.all_waited = has_waited;
    if (PMPI_Iallreduce(MPI_IN_PLACE, &meeting.all_waited, 1, MPI_INT, MPI_LAND, world,
                        &steps[VOTE]) == MPI_SUCCESS &&
        has_waited && PMPI_Wait(&steps[VOTE], MPI_STATUS_IGNORE) == MPI_SUCCESS &&
        meeting.all_waited)
        return true;
    meeting.communicator = communicator;
    return false;
}
