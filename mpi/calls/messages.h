/* Works out a call's messages from its arguments; docs/mpi.md says what counts. All of it is for
 * use after the call has succeeded, when MPI has found the arguments valid. Local and thread-safe.
 */
#ifndef SP_CALLS_MESSAGES_H
#define SP_CALLS_MESSAGES_H

#include <mpi.h>

#include "mpi/calls/communicators.h"
#include "runtime/mpi_calls.h"

/* The parts of a buffer, one for each peer. An array takes the place of the single value. */
struct sp_blocks {
    int count;
    MPI_Datatype type;
    const int *counts;
    const MPI_Datatype *types;
};

uint64_t sp_bytes(int count, MPI_Datatype type);
uint64_t sp_bytes_of_own_block(struct sp_blocks blocks, MPI_Comm comm);
uint64_t sp_bytes_of_group(struct sp_blocks blocks, MPI_Comm comm);
uint64_t sp_bytes_to_all(struct sp_blocks blocks, MPI_Comm comm);
uint64_t sp_bytes_to_neighbours(struct sp_blocks blocks, MPI_Comm comm);

/* `peer` is a rank in the communicator, or anything negative for none. */
static inline struct sp_mpi_message sp_message(enum sp_message_kind kind, int peer, int tag,
                                               uint64_t bytes, const struct sp_communicator *on)
{
    return (struct sp_mpi_message){kind, sp_world_rank(on, peer), tag, bytes, &on->description};
}

/* What a completed receive or read has brought. */
struct sp_mpi_message sp_message_from_status(enum sp_message_kind kind, const MPI_Status *status,
                                             const struct sp_communicator *on);

/* `root` is MPI_PROC_NULL if there is none. */
struct sp_mpi_message sp_collective_message(int root, uint64_t bytes,
                                            const struct sp_communicator *on);

/* Each records the message of a call that needs no later one to tell about it. */
void sp_note_send(const struct sp_mpi_call *call, int count, MPI_Datatype type, int peer, int tag,
                  MPI_Comm comm);
void sp_note_receive(const struct sp_mpi_call *call, const MPI_Status *status, MPI_Comm comm);
void sp_note_collective(const struct sp_mpi_call *call, int root, uint64_t bytes, MPI_Comm comm);
void sp_note_access(const struct sp_mpi_call *call, enum sp_message_kind kind, int count,
                    MPI_Datatype type, int peer, MPI_Win window);
void sp_note_fence(const struct sp_mpi_call *call, MPI_Win window);
void sp_note_read(const struct sp_mpi_call *call, const MPI_Status *status, MPI_File file);
void sp_note_write(const struct sp_mpi_call *call, int count, MPI_Datatype type, MPI_File file);

#endif
