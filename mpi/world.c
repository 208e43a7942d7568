/* The plugin "mpi". */
#include <mpi.h>

#include "mpi/clocks.h"
#include "mpi/finalizing.h"
#include "mpi/waiting.h"
#include "runtime/base/install.h"
#include "runtime/plugins/mpi.h"

static enum sp_mpi_state state(int *rank, int *size)
{
    int started = 0;
    int finalized = 0;
    PMPI_Initialized(&started);
    PMPI_Finalized(&finalized);
    if (!started || finalized)
        return finalized ? SP_MPI_FINALIZED : SP_MPI_NOT_STARTED;
    PMPI_Comm_rank(MPI_COMM_WORLD, rank);
    PMPI_Comm_size(MPI_COMM_WORLD, size);
    return SP_MPI_RUNNING;
}

static bool allows_this_thread(void)
{
    int level = MPI_THREAD_SINGLE;
    int is_main = 0;
    PMPI_Query_thread(&level);
    PMPI_Is_thread_main(&is_main);
    return is_main || level == MPI_THREAD_MULTIPLE;
}

static void progress(void)
{
    int found;
    PMPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
}

static void *connect_ranks(void)
{
    /* One for the launcher's run, and one for the session that is being written. */
    static MPI_Comm communicators[2] = {MPI_COMM_NULL, MPI_COMM_NULL};
    MPI_Comm *communicator = &communicators[communicators[0] != MPI_COMM_NULL];
    /* A duplicate would run the application's callbacks that copy attributes. */
    MPI_Group all_ranks;
    PMPI_Comm_group(MPI_COMM_WORLD, &all_ranks);
    int result = PMPI_Comm_create(MPI_COMM_WORLD, all_ranks, communicator);
    PMPI_Group_free(&all_ranks);
    if (result != MPI_SUCCESS)
        return NULL;
    PMPI_Comm_set_errhandler(*communicator, MPI_ERRORS_RETURN);
    return communicator;
}

static bool all(const void *communicator, bool mine)
{
    int agreed = mine;
    MPI_Request request;
    int status = PMPI_Iallreduce(MPI_IN_PLACE, &agreed, 1, MPI_INT, MPI_LAND,
                                 *(const MPI_Comm *)communicator, &request);
    return sp_mpi_wait(status, &request) && agreed;
}

static void disconnect(void *communicator)
{
    PMPI_Comm_free(communicator);
}

SP_PLUGIN(struct sp_mpi_plugin) = {
    .state = state,
    .allows_this_thread = allows_this_thread,
    .progress = progress,
    .connect = connect_ranks,
    .all = all,
    .disconnect = disconnect,
    .compare_clocks = sp_compare_clocks,
    .expect_finalize = sp_expect_finalize,
    .finalize_waits = sp_finalize_waits,
    .enter_finalize = sp_enter_finalize,
    .meet_in_finalize = sp_meet_in_finalize,
};
