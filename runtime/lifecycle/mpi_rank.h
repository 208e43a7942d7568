/* The launcher's run from MPI_Init() to MPI_Finalize(). mpi_rank.c also defines the MPI hooks.
 * Nothing here takes a lock: the load, MPI_Init(), MPI_Finalize() and the exit come in turn. */
#ifndef SP_LIFECYCLE_MPI_RANK_H
#define SP_LIFECYCLE_MPI_RANK_H

#include <stdbool.h>

#include "runtime/lifecycle/participant.h"

/* Call it at load time, in a process under scope-launch. `participant` must last until the exit. */
void sp_mpi_rank_attach(struct sp_participant *participant);

/* Whether this process has started MPI as the rank, and has not finalized it. */
bool sp_mpi_rank_is_active(void);

/* Whether sp_mpi_rank_is_active() holds, in an MPI world that is the launcher's job. */
bool sp_mpi_rank_is_in_job(void);

/* For the `entered` and `forked` of the launcher's channel. */
void sp_mpi_rank_entered(void);
void sp_mpi_rank_forked(void);

#endif
