#include "mpi/finalizing.h"

#include <stdlib.h>

#include "mpi/waiting.h"

/* A rank has called MPI_Finalize(); it is past the application's callbacks; it will write. */
enum step { ENTERED, READY, VOTE, STEPS };

static struct {
    MPI_Comm world;
    void (*callback)(void);
    MPI_Request requests[STEPS];
    int answers[STEPS];
    void *ballast; /* freed for MPI, in case the application has used up all memory */
} meeting;

static int start(enum step step, bool answer)
{
    meeting.answers[step] = answer;
    meeting.requests[step] = MPI_REQUEST_NULL;
    return PMPI_Iallreduce(MPI_IN_PLACE, &meeting.answers[step], 1, MPI_INT, MPI_LAND,
                           meeting.world, &meeting.requests[step]);
}

void sp_enter_finalize(void)
{
    free(meeting.ballast);
    meeting.ballast = NULL;
    if (sp_finalize_waits())
        start(ENTERED, true);
}

/* Open MPI skips the remaining callbacks after one that fails, so a rank may never be ready. The
 * steps that are left pending go on during its own wait for all ranks. Others call every one. */
static double patience_for_callbacks(double patience_s)
{
#ifdef OPEN_MPI
    return patience_s;
#else
    (void)patience_s;
    return INFINITY;
#endif
}

bool sp_meet_in_finalize(bool is_willing, double patience_s)
{
    bool are_ready =
        start(READY, true) == MPI_SUCCESS &&
        sp_mpi_wait_at_most(&meeting.requests[ENTERED], INFINITY) &&
        sp_mpi_wait_at_most(&meeting.requests[READY], patience_for_callbacks(patience_s));
    int status = start(VOTE, are_ready && is_willing);
    return are_ready && sp_mpi_wait(status, &meeting.requests[VOTE]) && meeting.answers[VOTE];
}

bool sp_finalize_waits(void)
{
    /* Open MPI's parameter async_mpi_finalize, from wherever it was set. */
    extern bool ompi_async_mpi_finalize __attribute__((weak, visibility("default")));
    return !&ompi_async_mpi_finalize || !ompi_async_mpi_finalize;
}

static int get_no_extent(MPI_Datatype type, MPI_Aint *extent, void *context)
{
    (void)type, (void)context;
    *extent = 0;
    return MPI_ERR_TYPE;
}

/* ROMIO too ends in a callback, which it sets at its first use, and cannot start again. That use
 * must come before ours is set. This one touches no file, and its error is not fatal. */
static void start_mpi_io(void)
{
    PMPI_Register_datarep("scope-profiler", MPI_CONVERSION_FN_NULL, MPI_CONVERSION_FN_NULL,
                          get_no_extent, NULL);
}

static int call_back(MPI_Comm self, int key, void *value, void *context)
{
    (void)self, (void)key, (void)value, (void)context;
    meeting.callback();
    return MPI_SUCCESS;
}

void sp_expect_finalize(const void *communicator, void (*callback)(void))
{
    enum { BALLAST_SIZE = 64 << 10 };
    meeting.world = *(const MPI_Comm *)communicator;
    meeting.callback = callback;
    /* A rehearsal has MPI make the connections and buffers now, while there is room for them. */
    start(ENTERED, true);
    sp_meet_in_finalize(true, INFINITY);
    meeting.ballast = malloc(BALLAST_SIZE);

    start_mpi_io();
    /* The attribute that is set first is deleted last. */
    int key;
    if (PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, call_back, &key, NULL) == MPI_SUCCESS) {
        PMPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
        PMPI_Comm_free_keyval(&key);
    }
}
