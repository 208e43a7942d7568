/* The plugin "mpi": the little that the runtime asks of the application's MPI. It may be loaded
 * only when the application has loaded the MPI library of this build. Not thread-safe. */
#ifndef SP_PLUGINS_MPI_H
#define SP_PLUGINS_MPI_H

#include <stdbool.h>

enum sp_mpi_state { SP_MPI_NOT_STARTED, SP_MPI_RUNNING, SP_MPI_FINALIZED };

struct sp_mpi_plugin {
    /* Thread-safe. `rank` and `size`, in the world, are set while MPI is running. */
    enum sp_mpi_state (*state)(int *rank, int *size);

    /* Whether the level of thread support lets this thread call MPI. */
    bool (*allows_this_thread)(void);

    /* Moves the application's pending messages along, while we wait outside MPI. */
    void (*progress)(void);

    /* Has MPI_Finalize() call `callback` first, while MPI still works. Call it once. */
    void (*at_finalize)(void (*callback)(void));

    /* Collective over the world. Returns a pointer to an MPI_Comm of our own, or NULL. */
    void *(*connect)(void);

    /* Both are collective over that communicator. all() tells whether every rank said true. */
    bool (*all)(const void *communicator, bool mine);
    void (*disconnect)(void *communicator);
};

#endif
