/* Follows the requests whose message is recorded by a later call: receives, reads and collectives
 * at their completion, and persistent sends at each start. Other sends are followed only where MPI
 * can cancel them. Local and thread-safe. */
#ifndef SP_CALLS_REQUESTS_H
#define SP_CALLS_REQUESTS_H

#include <mpi.h>
#include <stdbool.h>

#include "mpi/calls/messages.h"
#include "runtime/internal/link.h"

/* Call start before the first wrapped call, and stop after the last. */
void sp_requests_start(void);
void sp_requests_stop(void);

/* The wrappers end their calls with this. It is sp_mpi_call_end(), except while messages wait for a
 * call to be recorded at. So other programs do not even pay for a test. */
extern SP_PRIVATE sp_wrapped_end *_Atomic sp_end_call;

/* The size of the largest communicator on which MPI can cancel a send. */
extern SP_PRIVATE int sp_cancellable_size;

static inline bool sp_can_cancel_send(const struct sp_communicator *on)
{
#ifdef OPEN_MPI
    (void)on;
    return false;
#else
    return on->ranks.total <= sp_cancellable_size;
#endif
}

void sp_follow_send(const struct sp_wrapped_call *call, MPI_Request request, uint64_t bytes,
                    int peer, int tag, struct sp_communicator *on);

/* After a non-blocking call has succeeded. */
static SP_INLINE void sp_post_send(const struct sp_wrapped_call *call, MPI_Request request,
                                   MPI_Count count, MPI_Datatype type, int peer, int tag,
                                   MPI_Comm comm)
{
    if (peer == MPI_PROC_NULL)
        return;
    uint64_t bytes = sp_bytes(count, type);
    struct sp_communicator *on = sp_communicator_of(comm);
    if (SP_UNLIKELY(sp_can_cancel_send(on)))
        sp_follow_send(call, request, bytes, peer, tag, on);
    else
        sp_note(call, sp_message(SP_MESSAGE_SEND, peer, tag, bytes, on));
}

void sp_post_receive(const struct sp_wrapped_call *call, MPI_Request request, int peer,
                     MPI_Comm comm);
void sp_post_read(const struct sp_wrapped_call *call, MPI_Request request, uint64_t readable,
                  MPI_File file);
void sp_post_collective(const struct sp_wrapped_call *call, MPI_Request request, int root,
                        uint64_t bytes, MPI_Comm comm);

/* After a persistent request was made. */
void sp_prepare_send(MPI_Request request, MPI_Count count, MPI_Datatype type, int peer, int tag,
                     MPI_Comm comm);
void sp_prepare_receive(MPI_Request request, int peer, MPI_Comm comm);

/* Before MPI_Cancel(). */
void sp_request_expect_cancelled(MPI_Request request);

/* Before MPI_Request_free(). Returns true if the request's outcome is still to come: we then own
 * it, and sp_request_clear() must take the place of MPI's function. */
bool sp_request_take_over(MPI_Request request);
int sp_request_clear(MPI_Request *request);

/* Before MPI_Comm_disconnect(), which would wait for the requests that we own. */
void sp_requests_release(MPI_Comm comm);

enum { SP_FEW_REQUESTS = 64 };

/* One wait, test or start. It holds its requests' entries, because MPI may give a completed
 * request's handle to another thread before the call has returned. */
struct sp_completion {
    const MPI_Request *requests;
    int count;     /* of `entries` */
    bool awaits;   /* the message of one of them is still to come */
    bool has_work; /* one of the requests is active */
    struct sp_request **entries;
    MPI_Status *statuses;
    void *memory;
    struct sp_request *few_entries[SP_FEW_REQUESTS];
    MPI_Status few_statuses[SP_FEW_REQUESTS];
};

/* Returns the statuses to call MPI with: ours, if the application ignores some that we need. */
MPI_Status *sp_completion_begin(struct sp_completion *completion, int count,
                                const MPI_Request *requests, MPI_Status *statuses);

/* `done` requests have completed: those at `indices`, or with NULL the first. */
void sp_completion_end(struct sp_completion *completion, const struct sp_wrapped_call *call,
                       int result, int done, const int *indices);

/* sp_completion_end() for a call in a callback, whose messages go to the call around it. */
void sp_completion_end_nested(struct sp_completion *completion, const struct sp_wrapped_call *call,
                              int result, int done, const int *indices);

/* Before 5.0.10, Open MPI's MPI_Waitall() reports a persistent request's failure only if it gets
 * no statuses. After it has succeeded with ours, this does what it would have done, and returns the
 * result. */
int sp_completion_restore_error(const struct sp_completion *completion, MPI_Request *requests);

/* Takes the place of sp_completion_end() after a call that starts persistent requests. */
void sp_completion_restart(struct sp_completion *completion, const struct sp_wrapped_call *call,
                           int result);

/* Whether a wait or test with this result has set its other arguments. */
static inline bool sp_has_outcome(int result)
{
    int class = result;
    if (result != MPI_SUCCESS)
        PMPI_Error_class(result, &class);
    return class == MPI_SUCCESS || class == MPI_ERR_IN_STATUS;
}

#endif
