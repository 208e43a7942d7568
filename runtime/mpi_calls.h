/* How the MPI wrappers record the messages of a call, which wrapped_calls.h has recorded as a
 * region. Not installed. Thread-safe, not collective. */
#ifndef SP_MPI_CALLS_H
#define SP_MPI_CALLS_H

#include "runtime/journal/format.h"
#include "runtime/wrapped_calls.h"

/* A run copies the strings when it first meets the communicator's id. */
struct sp_mpi_communicator {
    uint64_t id; /* the same on all its ranks; 0 if nothing is known */
    int size;
    const char *name, *ranks;
};

struct sp_mpi_message {
    enum sp_message_kind kind;
    int peer, tag; /* a world rank; each may be -1 */
    uint64_t bytes;
    const struct sp_mpi_communicator *communicator;
};

enum { SP_MAX_POST_LANES = 2 };

/* What a request keeps of the call that posted it. Only the recorder looks inside. */
struct sp_mpi_post {
    uint64_t start;
    struct {
        uint32_t lane_serial, node;
    } places[SP_MAX_POST_LANES];
    uint64_t log_positions[SP_MAX_POST_LANES]; /* of a send's message */
};

/* The next four follow sp_mpi_call_end() directly, any number of times. */

/* Records a message of this call. It comes as single values, so that they travel in registers. */
SP_PRIVATE void sp_mpi_call_add(const struct sp_wrapped_call *call, enum sp_message_kind kind,
                                int peer, int tag, uint64_t bytes,
                                const struct sp_mpi_communicator *communicator);

/* Records a message that an earlier call posted, and that this one has completed. */
SP_PRIVATE void sp_mpi_call_complete(const struct sp_wrapped_call *call,
                                     const struct sp_mpi_post *post,
                                     const struct sp_mpi_message *message);

/* Fills `post` for a request that this call has made or started. */
SP_PRIVATE void sp_mpi_call_post(const struct sp_wrapped_call *call, struct sp_mpi_post *post);

/* Fills `post` and records the message, for a send that may yet be cancelled. */
SP_PRIVATE void sp_mpi_call_post_send(const struct sp_wrapped_call *call, struct sp_mpi_post *post,
                                      const struct sp_mpi_message *message);

/* Takes a cancelled send's message out of the totals and the timeline again. */
SP_PRIVATE void sp_mpi_revoke_send(const struct sp_mpi_post *post,
                                   const struct sp_mpi_message *message);

/* What a profile cannot say about MPI. */
enum sp_mpi_gap {
    SP_GAP_CANCELLED_SEND,
    SP_GAP_PENDING_RECEIVES,
    SP_GAP_SHARED_READ,
    SP_GAP_OTHER_JOB,
    SP_GAP_UNKNOWN_REQUEST,
    SP_GAP_UNRECORDED_CALL,
};

/* Puts the sentence in the profile of each run that has none on this gap yet. */
SP_PRIVATE void sp_mpi_note(enum sp_mpi_gap gap, const char *text);

#endif
