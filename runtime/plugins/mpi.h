/* The plugin "mpi": the little that the runtime asks of the application's MPI. It may be loaded
 * only when the application has loaded the MPI library of this build. Not thread-safe. */
#ifndef SP_PLUGINS_MPI_H
#define SP_PLUGINS_MPI_H

#include <stdbool.h>
#include <stdint.h>

#include "runtime/journal/format.h"

/* The longest sleep between two calls into MPI. The application's last messages move only then. */
enum { SP_PROGRESS_PAUSE_US = 100 };

enum sp_mpi_state { SP_MPI_NOT_STARTED, SP_MPI_RUNNING, SP_MPI_FINALIZED };

/* Limits on how far the job's time was ahead of this process's monotonic clock, at `at_ns`. */
struct sp_clock_offset {
    int64_t least_ns, most_ns, at_ns;
    bool is_rank_0_clock;
};

/* What can still be said at a later instant. */
static inline struct sp_clock_offset sp_clock_offset_at(struct sp_clock_offset offset, int64_t ns)
{
    int64_t drift =
        offset.is_rank_0_clock ? 0 : (int64_t)(SP_MOST_DRIFT * (double)(ns - offset.at_ns)) + 1;
    return (struct sp_clock_offset){offset.least_ns - drift, offset.most_ns + drift, ns,
                                    offset.is_rank_0_clock};
}

struct sp_mpi_plugin {
    /* Thread-safe. `rank` and `size`, in the world, are set while MPI is running. */
    enum sp_mpi_state (*state)(int *rank, int *size);

    /* Whether the level of thread support lets this thread call MPI. */
    bool (*allows_this_thread)(void);

    /* Moves the application's pending messages along, while we wait outside MPI. */
    void (*progress)(void);

    /* Collective over the world. Returns a pointer to an MPI_Comm of our own, or NULL. */
    void *(*connect)(void);

    /* Both are collective over that communicator. all() tells whether every rank said true. */
    bool (*all)(const void *communicator, bool mine);
    void (*disconnect)(void *communicator);

    /* Collective over it too, in O(log nodes) rounds, and succeeds on all ranks or on none. The
     * job's time is rank 0's monotonic clock plus the `rank_0_offset_ns` that rank 0 passes. */
    bool (*compare_clocks)(const void *communicator, int64_t rank_0_offset_ns,
                           struct sp_clock_offset *offset);

    /* Collective over it; call it once, right after MPI_Init(). MPI_Finalize() will then call
     * `callback`, after the application's own callbacks and while MPI and MPI-IO still work. */
    void (*expect_finalize)(const void *communicator, void (*callback)(void));

    /* Whether the library's own MPI_Finalize() waits for all ranks. */
    bool (*finalize_waits)(void);

    /* Call it just before MPI_Finalize(). It does not wait. */
    void (*enter_finalize)(void);

    /* Collective, in the callback, and only if finalize_waits(). Sleeps until all ranks have
     * entered MPI_Finalize(), and then for at most `patience_s` until they are here. Tells whether
     * all came and are willing. If not, the communicator must not be used or freed. */
    bool (*meet_in_finalize)(bool is_willing, double patience_s);
};

#endif
