/* Works out a call's messages from its arguments; docs/mpi.md says what counts. All of it is for
 * use after the call has succeeded, when MPI has found the arguments valid. Local and thread-safe.
 */
#ifndef SP_CALLS_MESSAGES_H
#define SP_CALLS_MESSAGES_H

#include <mpi.h>

#include "mpi/calls/communicators.h"
#include "runtime/base/compiler.h"
#include "runtime/internal/link.h"

/* The parts of a buffer, one for each peer. An array takes the place of the single value. */
struct sp_blocks {
    MPI_Count count;
    MPI_Datatype type;
    const int *counts;
    const MPI_Count *large_counts;
    const MPI_Datatype *types;
};

/* The type of an empty buffer need not be valid. */
static inline uint64_t sp_bytes(MPI_Count count, MPI_Datatype type)
{
    MPI_Count size = 0;
    if (count > 0 && type != MPI_DATATYPE_NULL)
        PMPI_Type_size_x(type, &size);
    return size > 0 ? (uint64_t)count * (uint64_t)size : 0;
}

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

/* As bytes, since the application may have freed its datatype by now. */
static inline uint64_t sp_status_bytes(const MPI_Status *status)
{
    int count = 0;
    PMPI_Get_count(status, MPI_BYTE, &count);
    MPI_Count large = count;
    if (count == MPI_UNDEFINED)
        PMPI_Get_elements_x(status, MPI_BYTE, &large);
    return large > 0 ? (uint64_t)large : 0;
}

static inline struct sp_mpi_message sp_receive_message(const MPI_Status *status,
                                                       const struct sp_communicator *on)
{
    return sp_message(SP_MESSAGE_RECEIVE, status->MPI_SOURCE, status->MPI_TAG,
                      sp_status_bytes(status), on);
}

/* `readable` is from sp_file_readable(). */
static inline struct sp_mpi_message sp_read_message(const MPI_Status *status, uint64_t readable,
                                                    const struct sp_communicator *on)
{
    uint64_t bytes = sp_status_bytes(status);
    return sp_message(SP_MESSAGE_READ, -1, -1, bytes < readable ? bytes : readable, on);
}

/* `root` is MPI_PROC_NULL if there is none. */
static inline struct sp_mpi_message sp_collective_message(int root, uint64_t bytes,
                                                          const struct sp_communicator *on)
{
    struct sp_mpi_message message = sp_message(SP_MESSAGE_COLLECTIVE, root, -1, bytes, on);
    if (root == MPI_ROOT) {
        int rank = -1;
        PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
        message.peer = rank;
    }
    return message;
}

static inline void sp_note(const struct sp_wrapped_call *call, struct sp_mpi_message message)
{
    sp_library.mpi_call_add(call, message.kind, message.peer, message.tag, message.bytes,
                            message.communicator);
}

/* Each records the message of a call that needs no later one to tell about it. */
static SP_INLINE void sp_note_send(const struct sp_wrapped_call *call, MPI_Count count,
                                   MPI_Datatype type, int peer, int tag, MPI_Comm comm)
{
    if (peer != MPI_PROC_NULL)
        sp_note(call, sp_message(SP_MESSAGE_SEND, peer, tag, sp_bytes(count, type),
                                 sp_communicator_of(comm)));
}

static SP_INLINE void sp_note_receive(const struct sp_wrapped_call *call, const MPI_Status *status,
                                      MPI_Comm comm)
{
    if (status->MPI_SOURCE != MPI_PROC_NULL)
        sp_note(call, sp_receive_message(status, sp_communicator_of(comm)));
}

void sp_note_collective(const struct sp_wrapped_call *call, int root, uint64_t bytes,
                        MPI_Comm comm);
void sp_note_access(const struct sp_wrapped_call *call, enum sp_message_kind kind, MPI_Count count,
                    MPI_Datatype type, int peer, MPI_Win win);
void sp_note_fence(const struct sp_wrapped_call *call, MPI_Win win);
void sp_note_read(const struct sp_wrapped_call *call, const MPI_Status *status, uint64_t readable,
                  MPI_File file);
void sp_note_write(const struct sp_wrapped_call *call, MPI_Count count, MPI_Datatype type,
                   MPI_File file);

#endif
