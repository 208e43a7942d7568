/* The wrapped MPI calls, one to a row. It has no include guard: define
 *
 *     WRAPPER(name, parameters, before, is_listed, after)
 *
 * and include it. `parameters` are names, whose types parameters.h gives. The other three are C,
 * and see the parameters, the `call`, whether it IS_NESTED in another, and its `result`. `before`
 * runs before MPI's function `real` is called, `is_listed` says whether the call belongs in the
 * timeline, and `after` records its messages.
 *
 * The rows of counted.h come twice, the second time as MPI-4's forms with large counts, unless
 * SP_WITHOUT_LARGE_COUNTS is defined. BY_COUNTS(usual, large) tells a WRAPPER which it is. */

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and statements

#define ROW(name, ...) WRAPPER(name, __VA_ARGS__)
#define BY_COUNTS(usual, large) usual

/* Kinds of row. */
#define ON_SUCCESS(action) if (result == MPI_SUCCESS) { action; }
#define REGION(name, parameters) ROW(name, parameters, , true, )
#define CALL(name, parameters, action) ROW(name, parameters, , true, ON_SUCCESS(action))
#define OWN_STATUS MPI_Status own; status = status == MPI_STATUS_IGNORE ? &own : status
#define WITH_STATUS(name, parameters, action) \
    ROW(name, parameters, OWN_STATUS, true, ON_SUCCESS(action))
#define FOUND (result != MPI_SUCCESS || *flag)

/* Point-to-point */
#define SENT(count, type, tag) sp_note_send(&call, count, type, peer, tag, comm)
#define RECEIVED sp_note_receive(&call, status, comm)
#define SEND(blocking, immediate) \
    CALL(blocking, (in, count, type, peer, tag, comm), SENT(count, type, tag)) \
    CALL(immediate, (in, count, type, peer, tag, comm, request), \
         sp_post_send(&call, *request, count, type, peer, tag, comm)) \
    CALL(blocking##_init, (in, count, type, peer, tag, comm, request), \
         sp_prepare_send(*request, count, type, peer, tag, comm))

REGION(Probe, (peer, tag, comm, status))
WRAPPER(Iprobe, (peer, tag, comm, flag, status), , FOUND, )
/* A matched probe is what waits for the message, and what fixes its place in the order. */
WITH_STATUS(Mprobe, (peer, tag, comm, message, status), RECEIVED)
WRAPPER(Improbe, (peer, tag, comm, flag, message, status), OWN_STATUS, FOUND, ON_SUCCESS(if (*flag) RECEIVED))

/* From here to the collectives, the calls take requests that exist already. */
#define START(name, parameters, count, requests) \
    WRAPPER(name, parameters, \
            struct sp_completion completion; sp_completion_begin(&completion, count, requests, NULL), \
            true, sp_completion_restart(&completion, &call, result))

START(Start, (request), 1, request)
START(Startall, (count, requests), count, requests)
WRAPPER(Cancel, (request), if (request) sp_request_expect_cancelled(*request), true, )
WRAPPER(Request_free, (request), if (request && sp_request_take_over(*request)) real = sp_request_clear, true, )

/* Wait and test. `done` requests have completed: those at `indices`, or with NULL the first. */
#define ENDED(done, indices) \
    (IS_NESTED ? sp_completion_end_nested : sp_completion_end)(&completion, &call, result, done, indices)
#define COMPLETE(name, parameters, count, requests, statuses, is_poll, done, indices) \
    WRAPPER(name, parameters, \
            struct sp_completion completion; \
            statuses = sp_completion_begin(&completion, count, requests, statuses), \
            !(is_poll) || result != MPI_SUCCESS || ((done) > 0 && completion.has_work), \
            ENDED(sp_has_outcome(result) ? (done) : 0, indices))
#define ANY (*index != MPI_UNDEFINED)
#define SOME (*done == MPI_UNDEFINED ? 0 : *done)

COMPLETE(Wait, (request, status), 1, request, status, false, 1, NULL)
COMPLETE(Test, (request, flag, status), 1, request, status, true, *flag != 0, NULL)
WRAPPER(Waitall, (count, requests, statuses),
        struct sp_completion completion; MPI_Status *given = statuses;
        statuses = sp_completion_begin(&completion, count, requests, statuses),
        true,
        if (statuses != given && result == MPI_SUCCESS) result = sp_completion_restore_error(&completion, requests);
        ENDED(sp_has_outcome(result) ? count : 0, NULL))
/* When one request fails, MPICH completes those that it can, and leaves the flag false. */
COMPLETE(Testall, (count, requests, flag, statuses), count, requests, statuses, true,
         *flag || result != MPI_SUCCESS ? count : 0, NULL)
COMPLETE(Waitany, (count, requests, index, status), count, requests, status, false, ANY, index)
COMPLETE(Testany, (count, requests, index, flag, status), count, requests, status, true, *flag && ANY, index)
COMPLETE(Waitsome, (count, requests, done, indices, statuses), count, requests, statuses, false, SOME, indices)
COMPLETE(Testsome, (count, requests, done, indices, statuses), count, requests, statuses, true, SOME, indices)
/* The request stays, so the same answer can come any number of times. */
WRAPPER(Request_get_status, (handle, flag, status),
        struct sp_completion completion; status = sp_completion_begin(&completion, 1, &handle, status),
        result != MPI_SUCCESS || (*flag && completion.awaits),
        ENDED(result == MPI_SUCCESS && *flag, NULL))

/* Collectives */
#define AND_REQUEST(...) (__VA_ARGS__, request)
#define PAIR(blocking, immediate, parameters, root, bytes) \
    CALL(blocking, parameters, sp_note_collective(&call, root, bytes, comm)) \
    CALL(immediate, AND_REQUEST parameters, sp_post_collective(&call, *request, root, bytes, comm))
#define COLLECTIVE(blocking, immediate, parameters, bytes) \
    PAIR(blocking, immediate, parameters, MPI_PROC_NULL, bytes)
/* On an intercommunicator the root's group passes MPI_ROOT or MPI_PROC_NULL, and has no share. */
#define ROOTED(blocking, immediate, parameters, bytes) \
    PAIR(blocking, immediate, parameters, root, root < 0 ? 0 : (bytes))
#define EQUAL(side) ((struct sp_blocks){.count = side##_count, .type = side##_type})
#define COUNTS(side) .BY_COUNTS(counts, large_counts) = side##_counts
#define VARIED(side) ((struct sp_blocks){COUNTS(side), .type = side##_type})
#define TYPED(side) ((struct sp_blocks){COUNTS(side), .types = side##_types})
#define OWN(side, other) \
    (side == MPI_IN_PLACE ? sp_bytes_of_own_block(other, comm) : sp_bytes(side##_count, side##_type))
#define TO_ALL(blocks) sp_bytes_to_all(in == MPI_IN_PLACE ? blocks(out) : blocks(in), comm)

COLLECTIVE(Barrier, Ibarrier, (comm), 0)

/* Communicators: those that all of `comm` make, and those that only their ranks do. */
#define MET sp_note_collective(&call, MPI_PROC_NULL, 0, comm)
#define DERIVE(name, parameters) CALL(name, parameters, MET; sp_communicator_derive(comm, *new_comm))
#define ASSEMBLE(name, parameters, tag) CALL(name, parameters, sp_communicator_assemble(*new_comm, tag))
#define FREE(name, action) WRAPPER(name, (new_comm), if (new_comm) { action; sp_communicator_forget(*new_comm); }, true, )

DERIVE(Comm_dup, (comm, new_comm))
DERIVE(Comm_dup_with_info, (comm, info, new_comm))
CALL(Comm_idup, (comm, new_comm, request),
     sp_post_collective(&call, *request, MPI_PROC_NULL, 0, comm); sp_communicator_derive(comm, *new_comm))
DERIVE(Comm_create, (comm, group, new_comm))
DERIVE(Comm_split, (comm, color, key, new_comm))
DERIVE(Comm_split_type, (comm, color, key, info, new_comm))
DERIVE(Intercomm_merge, (comm, key, new_comm))
DERIVE(Cart_create, (comm, count, dimensions, periods, reorder, new_comm))
DERIVE(Cart_sub, (comm, dimensions, new_comm))
DERIVE(Graph_create, (comm, count, degrees, destinations, reorder, new_comm))
DERIVE(Dist_graph_create, (comm, count, sources, degrees, destinations, out_weights, info, reorder, new_comm))
DERIVE(Dist_graph_create_adjacent,
       (comm, in_count, sources, in_weights, out_count, destinations, out_weights, info, reorder, new_comm))
ASSEMBLE(Comm_create_group, (comm, group, tag, new_comm), tag)
/* Only the two leaders need agree on its tag. */
ASSEMBLE(Intercomm_create, (comm, root, bridge, peer, tag, new_comm), 0)
ASSEMBLE(Comm_accept, (text, info, root, comm, new_comm), 0)
ASSEMBLE(Comm_connect, (text, info, root, comm, new_comm), 0)
ASSEMBLE(Comm_join, (key, new_comm), 0)
ASSEMBLE(Comm_spawn, (text, words, count, info, root, comm, new_comm, codes), 0)
ASSEMBLE(Comm_spawn_multiple, (count, words, word_lists, in_counts, infos, root, comm, new_comm, codes), 0)
REGION(Comm_set_info, (comm, info))
FREE(Comm_free, )
FREE(Comm_disconnect, sp_requests_release(*new_comm))

/* One-sided */
#define MAKE_WIN(name, parameters) CALL(name, parameters, MET; sp_win_opened(*new_win, comm))
#define PUT(count) sp_note_access(&call, SP_MESSAGE_PUT, count, type, peer, win)
#define GET(count, type) sp_note_access(&call, SP_MESSAGE_GET, count, type, peer, win)
#define ACCESS(plain, with_request, parameters, action) \
    CALL(plain, parameters, action) CALL(with_request, AND_REQUEST parameters, action)

MAKE_WIN(Win_create_dynamic, (info, comm, new_win))
WRAPPER(Win_free, (new_win), if (new_win) sp_win_forget(*new_win), true, )
CALL(Fetch_and_op, (in, out, type, peer, address, op, win), if (op != MPI_NO_OP) PUT(1); GET(1, type))
CALL(Compare_and_swap, (in, expected, out, type, peer, address, win), PUT(1); GET(1, type))
CALL(Win_fence, (mode, win), sp_note_fence(&call, win))
REGION(Win_set_info, (win, info))
REGION(Win_start, (group, mode, win))
REGION(Win_complete, (win))
REGION(Win_post, (group, mode, win))
REGION(Win_wait, (win))
WRAPPER(Win_test, (win, flag), , FOUND, )
REGION(Win_lock, (key, peer, mode, win))
REGION(Win_unlock, (peer, win))
REGION(Win_lock_all, (mode, win))
REGION(Win_unlock_all, (win))
REGION(Win_flush, (peer, win))
REGION(Win_flush_all, (win))
REGION(Win_flush_local, (peer, win))
REGION(Win_flush_local_all, (win))
/* This is how a program polls a window's memory. */
WRAPPER(Win_sync, (win), , false, )

/* MPI-IO. `at` is where the access starts: an offset, or one of the file's two pointers. */
#define AND_STATUS(...) (__VA_ARGS__, status)
#define LOCATE(at) if (at == SP_OWN_POINTER) sp_file_locate(file)
#define READABLE(at) sp_file_readable(file, at, sp_bytes(count, type))
#define READ(name, at, parameters) \
    ROW(name, AND_STATUS parameters, OWN_STATUS; LOCATE(at), true, \
        ON_SUCCESS(sp_note_read(&call, status, READABLE(at), file)))
#define WRITE(name, at, parameters) \
    CALL(name, parameters, sp_note_write(&call, count, type, file); \
         if (at == SP_OWN_POINTER) sp_file_advance(file, sp_bytes(count, type)))
#define FILE_ACCESS(suffix, at, ...) \
    READ(File_read##suffix, at, (__VA_ARGS__, out, count, type)) \
    ROW(File_iread##suffix, (__VA_ARGS__, out, count, type, request), LOCATE(at), true, \
        ON_SUCCESS(sp_post_read(&call, *request, READABLE(at), file))) \
    WRITE(File_write##suffix, at, (__VA_ARGS__, in, count, type, status)) \
    WRITE(File_iwrite##suffix, at, (__VA_ARGS__, in, count, type, request))
#define SPLIT_BEGIN(suffix, at, ...) \
    ROW(File_read##suffix##_begin, (__VA_ARGS__, out, count, type), LOCATE(at), true, \
        ON_SUCCESS(sp_file_begin_split(file, READABLE(at)))) \
    WRITE(File_write##suffix##_begin, at, (__VA_ARGS__, in, count, type))
#define SPLIT_END(suffix) \
    WITH_STATUS(File_read##suffix##_end, (file, out, status), \
                sp_note_read(&call, status, sp_file_end_split(file), file)) \
    REGION(File_write##suffix##_end, (file, in, status))

CALL(File_open, (comm, text, mode, info, new_file),
     MET; sp_file_opened(*new_file, comm); sp_file_forget_view(*new_file))
WRAPPER(File_close, (new_file), if (new_file) { sp_file_forget(*new_file); sp_file_forget_view(*new_file); }, true, )
REGION(File_delete, (text, info))
REGION(File_sync, (file))
REGION(File_get_size, (file, offset_out))
CALL(File_set_size, (file, offset), sp_file_forget_view(file))
REGION(File_preallocate, (file, offset))
REGION(File_set_info, (file, info))
REGION(File_set_atomicity, (file, mode))
CALL(File_set_view, (file, offset, type, target_type, text, info), sp_file_forget_view(file))
CALL(File_seek, (file, offset, mode), sp_file_seek(file, offset, mode))
REGION(File_seek_shared, (file, offset, mode))
REGION(File_get_position_shared, (file, offset_out))
SPLIT_END(_all)
SPLIT_END(_ordered)
SPLIT_END(_at_all)

#include "mpi/calls/counted.h"

#undef ROW
#undef BY_COUNTS
#ifndef SP_WITHOUT_LARGE_COUNTS
#define ROW(name, ...) WRAPPER(name##_c, __VA_ARGS__)
#define BY_COUNTS(usual, large) large
#include "mpi/calls/counted.h"
#undef ROW
#undef BY_COUNTS
#endif

// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

#undef WRAPPER
