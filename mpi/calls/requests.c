#include "mpi/calls/requests.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mpi/calls/next.h"
#include "runtime/base/compiler.h"

#ifdef OPEN_MPI
enum { IS_OPEN_MPI = true };
#else
enum { IS_OPEN_MPI = false };
#endif

struct sp_request {
    struct sp_handle handle;
    struct sp_mpi_message message; /* a receive has only its kind yet, a read its most bytes */
    struct sp_mpi_post post;
    struct sp_communicator *communicator; /* a reference */
    bool is_active;
    bool is_null; /* its peer is MPI_PROC_NULL */
    bool needs_status;
    bool was_asked_to_cancel;
};

struct queue {
    struct sp_handle *first, *last;
};

static struct sp_handles table;
static struct queue freed; /* the application has freed them, and we have not */
static struct queue ready; /* copies, whose messages wait for a call to be recorded at */
static atomic_int unseen_receives;

sp_wrapped_end *_Atomic sp_end_call;
int sp_cancellable_size;

/* A thread may cancel what another is waiting for, so this is not kept by request. */
static atomic_bool has_cancelled;

void sp_requests_start(void)
{
    static char version[MPI_MAX_LIBRARY_VERSION_STRING];
    PMPI_Get_library_version(version, &(int){0});
    /* MPICH's device ch4 cancels only on a communicator of one process, and its ch3 on any. */
    sp_cancellable_size = strstr(version, "ch4:") ? 1 : INT_MAX;
    sp_end_call = sp_library.mpi_call_end;
}

/* A persistent request has no `call`. */
static SP_INLINE void follow(const struct sp_wrapped_call *call, MPI_Request request,
                             struct sp_mpi_message message, struct sp_communicator *on,
                             bool is_null)
{
    struct sp_request *entry = sp_handles_allocate(&table, sizeof *entry);
    bool is_send = message.kind == SP_MESSAGE_SEND;
    if (!entry) {
        if (call && is_send)
            sp_note(call, message);
        return;
    }
    entry->handle.key = SP_KEY(request);
    entry->message = message;
    entry->communicator = sp_communicator_retain(on);
    entry->is_active = call;
    entry->is_null = is_null;
    entry->needs_status = !is_null && (!is_send || sp_can_cancel_send(on));
    entry->was_asked_to_cancel = false;
    if (call && is_send)
        sp_library.mpi_call_post_send(call, &entry->post, &entry->message);
    else if (call)
        sp_library.mpi_call_post(call, &entry->post);
    sp_handles_put(&table, entry);
}

static inline void drop(struct sp_request *entry)
{
    sp_communicator_release(entry->communicator);
    sp_handles_recycle(&table, entry);
}

static void forget(MPI_Request request)
{
    struct sp_request *entry = sp_handles_take(&table, SP_KEY(request));
    if (entry)
        drop(entry);
}

void sp_follow_send(const struct sp_wrapped_call *call, MPI_Request request, uint64_t bytes,
                    int peer, int tag, struct sp_communicator *on)
{
    /* Sends that are complete at once can share a handle, which some programs never wait for. */
    forget(request);
    follow(call, request, sp_message(SP_MESSAGE_SEND, peer, tag, bytes, on), on, false);
}

void sp_post_receive(const struct sp_wrapped_call *call, MPI_Request request, int peer,
                     MPI_Comm comm)
{
    if (peer != MPI_PROC_NULL)
        follow(call, request, (struct sp_mpi_message){.kind = SP_MESSAGE_RECEIVE},
               sp_communicator_of(comm), false);
}

void sp_post_read(const struct sp_wrapped_call *call, MPI_Request request, uint64_t readable,
                  MPI_File file)
{
    struct sp_communicator *on = sp_communicator_of_file(file);
    follow(call, request, sp_message(SP_MESSAGE_READ, -1, -1, readable, on), on, false);
}

void sp_post_collective(const struct sp_wrapped_call *call, MPI_Request request, int root,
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
static void start(const struct sp_wrapped_call *call, struct sp_request *entry, MPI_Request request)
{
    entry->handle.key = SP_KEY(request);
    entry->is_active = true;
    if (entry->message.kind != SP_MESSAGE_SEND)
        sp_library.mpi_call_post(call, &entry->post);
    else if (!IS_OPEN_MPI && entry->needs_status)
        sp_library.mpi_call_post_send(call, &entry->post, &entry->message);
    else if (!entry->is_null)
        sp_note(call, entry->message);
}

void sp_request_expect_cancelled(MPI_Request request)
{
    has_cancelled = true;
    /* Only for sp_request_take_over(), which cannot be called while another thread waits. */
    struct sp_request *entry = sp_handles_find(&table, SP_KEY(request));
    if (entry)
        entry->was_asked_to_cancel = true;
}

static bool is_awaited(const struct sp_request *entry)
{
    return entry->is_active && entry->needs_status;
}

/* Without memory, the requests' messages are lost. */
static MPI_Status *make_room(struct sp_completion *completion, int count)
{
    SP_LINKED_OWN_WORK_SCOPE;
    completion->memory = calloc((size_t)count, sizeof(MPI_Status) + sizeof *completion->entries);
    if (completion->memory) {
        completion->entries = completion->memory;
        return (MPI_Status *)(completion->entries + count);
    }
    for (int i = 0; i < count; i++)
        forget(completion->requests[i]);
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

static inline bool is_cancelled(const MPI_Status *status)
{
    int flag = 0;
    if (has_cancelled)
        PMPI_Test_cancelled(status, &flag);
    return flag;
}

/* For a request that has completed. Returns whether its message is now to be recorded. */
static SP_INLINE bool conclude(struct sp_request *entry, const MPI_Status *status)
{
    enum sp_message_kind kind = entry->message.kind;
    if (SP_LIKELY(kind == SP_MESSAGE_RECEIVE)) {
        /* A persistent request that has failed in a single wait or test has the empty status in the
         * next. */
        if (is_cancelled(status) || status->MPI_SOURCE == MPI_ANY_SOURCE)
            return false;
        entry->message = sp_receive_message(status, entry->communicator);
    } else if (kind == SP_MESSAGE_READ) {
        entry->message = sp_read_message(status, entry->message.bytes, entry->communicator);
    } else if (kind == SP_MESSAGE_SEND && is_cancelled(status)) {
        sp_library.mpi_revoke_send(&entry->post, &entry->message);
    }
    return kind != SP_MESSAGE_SEND;
}

static void end_call_and_catch_up(struct sp_wrapped_call *call, bool is_listed);

static void enqueue(struct queue *queue, struct sp_request *entry)
{
    sp_handles_lock();
    entry->handle.next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = &entry->handle;
    queue->last = &entry->handle;
    atomic_store_explicit(&sp_end_call, end_call_and_catch_up, memory_order_relaxed);
    sp_handles_unlock();
}

/* Returns NULL if it is empty. */
static struct sp_request *dequeue(struct queue *queue)
{
    sp_handles_lock();
    struct sp_handle *entry = queue->first;
    if (entry)
        queue->first = entry->next;
    if (!freed.first && !ready.first)
        atomic_store_explicit(&sp_end_call, sp_library.mpi_call_end, memory_order_relaxed);
    sp_handles_unlock();
    return (struct sp_request *)entry;
}

static void record_later(const struct sp_request *entry)
{
    struct sp_request *copy = sp_handles_allocate(&table, sizeof *copy);
    if (!copy)
        return;
    *copy = *entry;
    sp_communicator_retain(copy->communicator);
    enqueue(&ready, copy);
}

static SP_INLINE void complete(struct sp_completion *completion, const struct sp_wrapped_call *call,
                               int result, int done, const int *indices, bool is_nested)
{
    for (int i = 0; i < done && i < completion->count; i++) {
        struct sp_request *entry = completion->entries[indices ? indices[i] : i];
        if (!entry)
            continue;
        bool is_wanted = is_awaited(entry);
        int error = is_wanted && result != MPI_SUCCESS ? completion->statuses[i].MPI_ERROR : 0;
        if (is_wanted && error == MPI_SUCCESS && conclude(entry, &completion->statuses[i])) {
            if (is_nested)
                record_later(entry);
            else
                sp_library.mpi_call_complete(call, &entry->post, &entry->message);
        }
        entry->is_active = error == MPI_ERR_PENDING;
    }
    return_entries(completion);
}

void sp_completion_end(struct sp_completion *completion, const struct sp_wrapped_call *call,
                       int result, int done, const int *indices)
{
    complete(completion, call, result, done, indices, false);
}

void sp_completion_end_nested(struct sp_completion *completion, const struct sp_wrapped_call *call,
                              int result, int done, const int *indices)
{
    complete(completion, call, result, done, indices, true);
}

int sp_completion_restore_error(const struct sp_completion *completion, MPI_Request *requests)
{
    int error = MPI_SUCCESS;
    uintptr_t failed_on = 0;
    for (int i = 0; IS_OPEN_MPI && i < completion->count; i++) {
        const struct sp_request *entry = completion->entries[i];
        if (!entry || !entry->is_active || requests[i] == MPI_REQUEST_NULL ||
            completion->statuses[i].MPI_ERROR == MPI_SUCCESS)
            continue;
        if (error == MPI_SUCCESS) {
            error = completion->statuses[i].MPI_ERROR;
            failed_on = entry->communicator->key;
        }
        SP_NEXT(Request_free)(&requests[i]);
    }
    if (error == MPI_SUCCESS)
        return MPI_SUCCESS;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the key is the handle
    PMPI_Comm_call_errhandler(failed_on ? (MPI_Comm)failed_on : MPI_COMM_WORLD, error);
    return MPI_ERR_IN_STATUS;
}

void sp_completion_restart(struct sp_completion *completion, const struct sp_wrapped_call *call,
                           int result)
{
    for (int i = 0; result == MPI_SUCCESS && i < completion->count; i++)
        if (completion->entries[i])
            start(call, completion->entries[i], completion->requests[i]);
        else if (call->count > 0)
            sp_library.mpi_note(
                SP_GAP_UNKNOWN_REQUEST,
                "some persistent requests have no messages: they are MPI-4's collective or "
                "partitioned ones, or were made before MPI calls were recorded");
    return_entries(completion);
}

/* Requests that the application frees before they are complete. Only the status tells a receive's
 * size, and its sender and tag if they were wildcards. So we keep the request until we have that.
 */

static MPI_Request request_of(const struct sp_request *entry)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the key is the handle
    return (MPI_Request)entry->handle.key;
}

static void release(struct sp_request *entry)
{
    MPI_Request request = request_of(entry);
    SP_NEXT(Request_free)(&request);
    drop(entry);
}

/* MPICH tells a request's failure to these two's error handlers. Without us, nobody would hear of
 * it. */
static int get_status_quietly(MPI_Request request, int *is_done, MPI_Status *status)
{
    const MPI_Comm comms[] = {MPI_COMM_WORLD, MPI_COMM_SELF};
    MPI_Errhandler handlers[2];
    int count = IS_OPEN_MPI ? 0 : 2;
    for (int i = 0; i < count; i++) {
        PMPI_Comm_get_errhandler(comms[i], &handlers[i]);
        PMPI_Comm_set_errhandler(comms[i], MPI_ERRORS_RETURN);
    }
    int result = SP_NEXT(Request_get_status)(request, is_done, status);
    for (int i = 0; i < count; i++) {
        PMPI_Comm_set_errhandler(comms[i], handlers[i]);
        PMPI_Errhandler_free(&handlers[i]);
    }
    return result;
}

/* Releases the request if it is complete, and returns whether it was. */
static bool settle(struct sp_request *entry)
{
    int is_done = 0;
    MPI_Status status;
    int result = get_status_quietly(request_of(entry), &is_done, &status);
    if (result == MPI_SUCCESS && !is_done)
        return false;
    if (result == MPI_SUCCESS && conclude(entry, &status))
        record_later(entry);
    release(entry);
    return true;
}

/* They take turns, so that a call stays cheap however many there are. */
static void test_freed(void)
{
    enum { MOST_FUTILE_TESTS = 8 };
    struct sp_request *pending[MOST_FUTILE_TESTS];
    int count = 0;
    for (struct sp_request *entry; count < MOST_FUTILE_TESTS && (entry = dequeue(&freed));)
        if (!settle(entry))
            pending[count++] = entry;
    for (int i = 0; i < count; i++)
        enqueue(&freed, pending[i]);
}

/* A message needs a call that has an event. */
static void end_call_and_catch_up(struct sp_wrapped_call *call, bool is_listed)
{
    if (is_listed)
        test_freed();
    sp_library.mpi_call_end(call, is_listed);
    for (struct sp_request *entry; is_listed && (entry = dequeue(&ready)); drop(entry))
        sp_library.mpi_call_complete(call, &entry->post, &entry->message);
}

static bool is_pending_receive(const struct sp_request *entry)
{
    return is_awaited(entry) && entry->message.kind == SP_MESSAGE_RECEIVE;
}

bool sp_request_take_over(MPI_Request request)
{
    struct sp_request *entry = sp_handles_take(&table, SP_KEY(request));
    if (!entry)
        return false;
    enum sp_message_kind kind = entry->message.kind;
    /* With other threads in MPI, the error handlers are not ours to change even for a moment. */
    bool may_ask = IS_OPEN_MPI || !sp_handles_are_shared;
    if (may_ask && is_awaited(entry) &&
        (kind == SP_MESSAGE_RECEIVE || (kind == SP_MESSAGE_SEND && entry->was_asked_to_cancel))) {
        if (!settle(entry))
            enqueue(&freed, entry);
        return true;
    }
    /* We know a read's size already, and must not keep its request beyond the file's closing. */
    if (is_awaited(entry) && kind == SP_MESSAGE_READ)
        record_later(entry);
    unseen_receives += is_pending_receive(entry);
    drop(entry);
    return false;
}

int sp_request_clear(MPI_Request *request)
{
    *request = MPI_REQUEST_NULL;
    return MPI_SUCCESS;
}

static void give_up(struct sp_request *entry)
{
    unseen_receives += is_pending_receive(entry);
    release(entry);
}

void sp_requests_release(MPI_Comm comm)
{
    struct queue others = {0};
    for (struct sp_request *entry; (entry = dequeue(&freed));)
        if (entry->communicator->key != SP_KEY(comm))
            enqueue(&others, entry);
        else if (!settle(entry))
            give_up(entry);
    for (struct sp_request *entry; (entry = dequeue(&others));)
        enqueue(&freed, entry);
}

void sp_requests_stop(void)
{
    for (struct sp_request *entry; (entry = dequeue(&freed));)
        give_up(entry);
    for (size_t i = 0; i < table.bucket_count; i++)
        for (struct sp_handle *entry = table.buckets[i]; entry; entry = entry->next)
            unseen_receives += is_pending_receive((struct sp_request *)entry);
    if (unseen_receives == 0)
        return;
    char text[160];
    snprintf(text, sizeof text,
             "%d of the receives had not completed before they were freed, or before MPI_Finalize, "
             "so no message is recorded for them",
             unseen_receives);
    sp_library.mpi_note(SP_GAP_PENDING_RECEIVES, text);
}
