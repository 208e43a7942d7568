#include "mpi/calls/requests.h"

#include <stdlib.h>

#include "mpi/calls/messages.h"
#include "runtime/base/compiler.h"

#ifdef OPEN_MPI
enum { HIDES_ERRORS = true };
#else
enum { HIDES_ERRORS = false };
#endif

struct sp_request {
    struct sp_handle handle;
    struct sp_mpi_message message; /* of a receive or read, only the kind is known yet */
    struct sp_mpi_post post;
    struct sp_communicator *communicator; /* a reference */
    bool is_active;
    bool is_null; /* its peer is MPI_PROC_NULL */
};

static struct sp_handles table;

/* A thread may cancel what another is waiting for, so this is not kept by request. */
static atomic_bool has_cancelled;

/* A persistent request has no `call`. */
static SP_INLINE void follow(const struct sp_mpi_call *call, MPI_Request request,
                             struct sp_mpi_message message, struct sp_communicator *on,
                             bool is_null)
{
    struct sp_request *entry = sp_handles_allocate(&table, sizeof *entry);
    if (!entry)
        return;
    entry->handle.key = SP_KEY(request);
    entry->message = message;
    entry->communicator = sp_communicator_retain(on);
    entry->is_active = call;
    entry->is_null = is_null;
    if (call)
        sp_inner.mpi_call_post(call, &entry->post);
    sp_handles_put(&table, entry);
}

static inline void drop(struct sp_request *entry)
{
    sp_communicator_release(entry->communicator);
    sp_handles_recycle(&table, entry);
}

void sp_post_receive(const struct sp_mpi_call *call, MPI_Request request, int peer, MPI_Comm comm)
{
    if (peer != MPI_PROC_NULL)
        follow(call, request, (struct sp_mpi_message){.kind = SP_MESSAGE_RECEIVE},
               sp_communicator_of(comm), false);
}

void sp_post_read(const struct sp_mpi_call *call, MPI_Request request, MPI_File file)
{
    follow(call, request, (struct sp_mpi_message){.kind = SP_MESSAGE_READ},
           sp_communicator_of_file(file), false);
}

void sp_post_collective(const struct sp_mpi_call *call, MPI_Request request, int root,
                        uint64_t bytes, MPI_Comm comm)
{
    struct sp_communicator *on = sp_communicator_of(comm);
    follow(call, request, sp_collective_message(root, bytes, on), on, false);
}

void sp_prepare_send(MPI_Request request, MPI_Count count, MPI_Datatype type, int peer, int tag,
                     MPI_Comm comm)
{
    struct sp_communicator *on = sp_communicator_of(comm);
    follow(NULL, request, sp_message(SP_MESSAGE_SEND, peer, tag, sp_bytes(count, type), on), on,
           peer == MPI_PROC_NULL);
}

void sp_prepare_receive(MPI_Request request, int peer, MPI_Comm comm)
{
    follow(NULL, request, (struct sp_mpi_message){.kind = SP_MESSAGE_RECEIVE},
           sp_communicator_of(comm), peer == MPI_PROC_NULL);
}

/* Starting may have given a request another handle, if MPI was not done with the old one. */
static void start(const struct sp_mpi_call *call, struct sp_request *entry, MPI_Request request)
{
    entry->handle.key = SP_KEY(request);
    entry->is_active = true;
    if (entry->message.kind != SP_MESSAGE_SEND)
        sp_inner.mpi_call_post(call, &entry->post);
    else if (!entry->is_null)
        sp_note(call, entry->message);
}

void sp_requests_expect_cancelled(void)
{
    has_cancelled = true;
}

void sp_request_forget(MPI_Request request)
{
    struct sp_request *entry = sp_handles_take(&table, SP_KEY(request));
    if (entry)
        drop(entry);
}

static bool is_awaited(const struct sp_request *entry)
{
    return entry->is_active && !entry->is_null && entry->message.kind != SP_MESSAGE_SEND;
}

/* Without memory, the requests' messages are lost. */
static MPI_Status *make_room(struct sp_completion *completion, int count)
{
    completion->memory = calloc((size_t)count, sizeof(MPI_Status) + sizeof *completion->entries);
    if (completion->memory) {
        completion->entries = completion->memory;
        return (MPI_Status *)(completion->entries + count);
    }
    for (int i = 0; i < count; i++)
        sp_request_forget(completion->requests[i]);
    completion->count = 0;
    return NULL;
}

MPI_Status *sp_completion_begin(struct sp_completion *completion, int count,
                                const MPI_Request *requests, MPI_Status *statuses)
{
    completion->requests = requests;
    completion->count = requests && count > 0 ? count : 0;
    completion->entries = completion->few_entries;
    completion->memory = NULL;
    MPI_Status *own = completion->count > SP_FEW_REQUESTS ? make_room(completion, count)
                                                          : completion->few_statuses;
    bool has_work = false;
    bool awaits = false;
    for (int i = 0, end = completion->count; i < end; i++) {
        bool is_null = requests[i] == MPI_REQUEST_NULL;
        struct sp_request *entry = is_null ? NULL : sp_handles_take(&table, SP_KEY(requests[i]));
        completion->entries[i] = entry;
        has_work |= entry ? entry->is_active : !is_null;
        awaits |= entry && is_awaited(entry);
    }
    completion->has_work = has_work;
    completion->awaits = awaits;
    // NOLINTNEXTLINE(misc-redundant-expression): the standard lets the two differ
    bool is_ignored = statuses == MPI_STATUS_IGNORE || statuses == MPI_STATUSES_IGNORE;
    return completion->statuses = is_ignored && awaits ? own : statuses;
}

/* Gives back the entries of the requests that live on. */
static inline void return_entries(struct sp_completion *completion)
{
    for (int i = 0; i < completion->count; i++) {
        struct sp_request *entry = completion->entries[i];
        if (!entry)
            continue;
        if (completion->requests[i] != MPI_REQUEST_NULL)
            sp_handles_put(&table, entry);
        else
            drop(entry);
    }
    if (completion->memory)
        free(completion->memory);
}

/* A persistent request that has failed in a single wait or test has the empty status in the next.
 */
static bool has_arrived(const MPI_Status *status)
{
    int is_cancelled = 0;
    if (has_cancelled)
        PMPI_Test_cancelled(status, &is_cancelled);
    return !is_cancelled && status->MPI_SOURCE != MPI_ANY_SOURCE;
}

static void record(const struct sp_mpi_call *call, struct sp_request *entry,
                   const MPI_Status *status)
{
    enum sp_message_kind kind = entry->message.kind;
    if (kind == SP_MESSAGE_RECEIVE && !has_arrived(status))
        return;
    if (kind != SP_MESSAGE_COLLECTIVE)
        entry->message = sp_message_from_status(kind, status, entry->communicator);
    sp_inner.mpi_call_complete(call, &entry->post, &entry->message);
}

void sp_completion_end(struct sp_completion *completion, const struct sp_mpi_call *call, int result,
                       int done, const int *indices)
{
    for (int i = 0; i < done && i < completion->count; i++) {
        struct sp_request *entry = completion->entries[indices ? indices[i] : i];
        if (!entry)
            continue;
        bool is_wanted = is_awaited(entry);
        int error = is_wanted && result != MPI_SUCCESS ? completion->statuses[i].MPI_ERROR : 0;
        if (is_wanted && error == MPI_SUCCESS)
            record(call, entry, &completion->statuses[i]);
        entry->is_active = error == MPI_ERR_PENDING;
    }
    return_entries(completion);
}

int sp_completion_restore_error(const struct sp_completion *completion, MPI_Request *requests)
{
    int error = MPI_SUCCESS;
    uintptr_t failed_on = 0;
    for (int i = 0; HIDES_ERRORS && i < completion->count; i++) {
        const struct sp_request *entry = completion->entries[i];
        if (!entry || !entry->is_active || requests[i] == MPI_REQUEST_NULL ||
            completion->statuses[i].MPI_ERROR == MPI_SUCCESS)
            continue;
        if (error == MPI_SUCCESS) {
            error = completion->statuses[i].MPI_ERROR;
            failed_on = entry->communicator->key;
        }
        PMPI_Request_free(&requests[i]);
    }
    if (error == MPI_SUCCESS)
        return MPI_SUCCESS;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the key is the handle
    PMPI_Comm_call_errhandler(failed_on ? (MPI_Comm)failed_on : MPI_COMM_WORLD, error);
    return MPI_ERR_IN_STATUS;
}

void sp_completion_restart(struct sp_completion *completion, const struct sp_mpi_call *call,
                           int result)
{
    for (int i = 0; result == MPI_SUCCESS && i < completion->count; i++)
        if (completion->entries[i])
            start(call, completion->entries[i], completion->requests[i]);
    return_entries(completion);
}
