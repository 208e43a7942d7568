/* How the MPI wrappers record. Not installed. A call reaches every run that wants MPI calls.
 * Thread-safe, not collective. */
#ifndef SP_MPI_CALLS_H
#define SP_MPI_CALLS_H

#include <stdbool.h>
#include <stdint.h>

#include "runtime/base/compiler.h"
#include "runtime/journal/format.h"

/* The strings are copied when a run first meets the id. */
struct sp_mpi_communicator {
    uint64_t id; /* the same on all its members; 0 if nothing is known */
    int size;
    const char *name, *ranks;
};

struct sp_mpi_message {
    enum sp_message_kind kind;
    int peer, tag; /* a world rank; each may be -1 */
    uint64_t bytes;
    const struct sp_mpi_communicator *communicator;
};

enum { SP_MAX_CALL_LANES = 32, SP_MAX_POST_LANES = 2 };

/* One call, on its thread's stack. Only the recorder looks inside. */
struct sp_mpi_call {
    uint64_t start, end;
    int region, count;
    struct {
        struct sp_lane *lane;
        uint32_t node;
    } places[SP_MAX_CALL_LANES];
};

/* Likewise: what a request keeps of the call that posted it. */
struct sp_mpi_post {
    uint64_t start;
    struct {
        uint32_t lane_serial, node;
    } places[SP_MAX_POST_LANES];
    uint64_t log_positions[SP_MAX_POST_LANES]; /* of a send's message */
};

/* Returns the region of a wrapped function. `tags` are comma-separated, and `category` is a word of
 * journal/category.h. All three are copied. Keeps errno. */
SP_PRIVATE int sp_wrapped_region(const char *name, const char *tags, const char *category);

/* Enters the region. Returns false, and nothing may follow, inside another MPI call or while the
 * profiler itself uses MPI. */
SP_PRIVATE bool sp_mpi_call_begin(struct sp_mpi_call *call, int region);

/* A call that is not listed counts in the statistics, but has no event. */
SP_PRIVATE void sp_mpi_call_end(struct sp_mpi_call *call, bool is_listed);

/* These follow the end directly, any number of times. The first takes a message apart, so that it
 * travels in registers; the second is for a message that an earlier call has posted. */
SP_PRIVATE void sp_mpi_call_add(const struct sp_mpi_call *call, enum sp_message_kind kind, int peer,
                                int tag, uint64_t bytes,
                                const struct sp_mpi_communicator *communicator);
SP_PRIVATE void sp_mpi_call_complete(const struct sp_mpi_call *call, const struct sp_mpi_post *post,
                                     const struct sp_mpi_message *message);
SP_PRIVATE void sp_mpi_call_post(const struct sp_mpi_call *call, struct sp_mpi_post *post);

/* Takes the place of sp_mpi_call_add() for a send that may yet be cancelled. */
SP_PRIVATE void sp_mpi_call_post_send(const struct sp_mpi_call *call, struct sp_mpi_post *post,
                                      const struct sp_mpi_message *message);

/* Takes that send's message out of the totals and the timeline again. */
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
