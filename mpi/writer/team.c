#include "mpi/writer/team.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

int sp_team_parent(const struct sp_team *team)
{
    return team->member ? team->member & (team->member - 1) : -1;
}

int sp_team_children(const struct sp_team *team, int children[SP_TEAM_MAX_CHILDREN])
{
    int count = 0;
    for (int64_t step = 1; !(team->member & step) && team->member + step < team->size; step *= 2)
        children[count++] = team->member + (int)step;
    return count;
}

#ifdef HAVE_MPI

#include "mpi/waiting.h"
#include "runtime/base/room.h"

static void check(struct sp_team *team, int status)
{
    team->broken |= status != MPI_SUCCESS;
}

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it does not know await() for a wait

/* For the calls in which a member may wait long, as while member 0 writes the index. */
static void await(struct sp_team *team, int status, MPI_Request *request)
{
    team->broken |= !sp_mpi_wait(status, request);
}

/* Other members' names and rows grow several-fold in our tables. The allocation that would find
 * no room may be MPI's, which does not survive it. */
static bool has_room_for(int64_t size)
{
    enum { GROWTH = 16, FOR_MPI = 16 << 20 };
    return sp_room_in_memory((uint64_t)(FOR_MPI + GROWTH * size));
}

struct sp_team sp_team_of(MPI_Comm communicator)
{
    struct sp_team team = {.size = 1, .communicator = communicator};
    check(&team, MPI_Comm_set_errhandler(communicator, MPI_ERRORS_RETURN));
    check(&team, MPI_Comm_rank(communicator, &team.member));
    check(&team, MPI_Comm_size(communicator, &team.size));
    return team;
}

void sp_team_combine(struct sp_team *team, enum sp_team_operation operation, int64_t *values,
                     int count)
{
    const MPI_Op operations[] = {
        [SP_TEAM_SUM] = MPI_SUM, [SP_TEAM_MIN] = MPI_MIN, [SP_TEAM_MAX] = MPI_MAX};
    MPI_Request request;
    if (team->size > 1)
        await(team,
              MPI_Iallreduce(MPI_IN_PLACE, values, count, MPI_INT64_T, operations[operation],
                             team->communicator, &request),
              &request);
}

void sp_team_offsets(struct sp_team *team, int64_t *values, int count)
{
    if (team->size > 1)
        check(team,
              MPI_Exscan(MPI_IN_PLACE, values, count, MPI_INT64_T, MPI_SUM, team->communicator));
    if (team->member == 0)
        memset(values, 0, (size_t)count * sizeof *values);
}

static void broadcast_from(struct sp_team *team, int root, void *data, size_t size)
{
    MPI_Request request;
    if (team->size > 1)
        await(team, MPI_Ibcast(data, (int)size, MPI_BYTE, root, team->communicator, &request),
              &request);
}

void sp_team_broadcast(struct sp_team *team, void *data, size_t size)
{
    broadcast_from(team, 0, data, size);
}

int sp_team_agree(struct sp_team *team, int result, struct sp_error *error)
{
    int64_t first_failed = result < 0 || team->broken ? team->member : team->size;
    sp_team_combine(team, SP_TEAM_MIN, &first_failed, 1);
    if (team->broken)
        sp_fail(error, "an MPI call failed");
    if (first_failed < team->size)
        broadcast_from(team, (int)first_failed, error->text, sizeof error->text);
    return first_failed < team->size || team->broken ? -1 : 0;
}

/* On member 0, `layout` has room for each member's size and offset, and `buffer` for all bytes. */
static void gather_bytes(struct sp_team *team, struct sp_buffer *buffer, int size, int *layout)
{
    int *offsets = layout ? layout + team->size : NULL;
    check(team, MPI_Gather(&size, 1, MPI_INT, layout, 1, MPI_INT, 0, team->communicator));
    for (int i = 1; layout && i < team->size; i++)
        offsets[i] = offsets[i - 1] + layout[i - 1];
    check(team, MPI_Gatherv(layout ? MPI_IN_PLACE : buffer->data, size, MPI_BYTE, buffer->data,
                            layout, offsets, MPI_BYTE, 0, team->communicator));
}

int sp_team_gather(struct sp_team *team, struct sp_buffer *buffer, struct sp_error *error)
{
    size_t size = buffer->size;
    int64_t total = (int64_t)size;
    sp_team_combine(team, SP_TEAM_SUM, &total, 1);
    int *layout = NULL;
    int result = 0;
    if (team->size > 1 && total > INT_MAX) {
        result = sp_fail(error, "the list of ranks, lanes and notes is larger than 2 GiB");
    } else if (team->member == 0) {
        sp_buffer_extend(buffer, (size_t)total - size);
        layout = calloc(2 * (size_t)team->size, sizeof *layout);
        buffer->failed |= !layout || (team->size > 1 && !has_room_for(total));
    }
    result = sp_team_agree(team, buffer->failed ? sp_out_of_memory(error) : result, error);
    if (result == 0 && team->size > 1)
        gather_bytes(team, buffer, (int)size, layout);
    free(layout);
    return result < 0 ? -1 : sp_team_agree(team, 0, error);
}

static int receive_number(struct sp_team *team, int from)
{
    int number = -1;
    MPI_Request request;
    await(team, MPI_Irecv(&number, 1, MPI_INT, from, 0, team->communicator, &request), &request);
    return number;
}

/* The receiver says whether it has room before the bytes travel, so neither side is left waiting.
 */
void sp_team_send(struct sp_team *team, int to, const struct sp_buffer *message)
{
    int size = message->failed || message->size > INT_MAX ? -1 : (int)message->size;
    check(team, MPI_Send(&size, 1, MPI_INT, to, 0, team->communicator));
    if (receive_number(team, to) > 0)
        check(team, MPI_Send(message->data, size, MPI_BYTE, to, 0, team->communicator));
}

void sp_team_receive(struct sp_team *team, int from, struct sp_buffer *message)
{
    int size = receive_number(team, from);
    int accepted = size >= 0 && has_room_for(size) && sp_buffer_extend(message, (size_t)size);
    check(team, MPI_Send(&accepted, 1, MPI_INT, from, 0, team->communicator));
    if (accepted)
        check(team, MPI_Recv(message->data, size, MPI_BYTE, from, 0, team->communicator,
                             MPI_STATUS_IGNORE));
    message->failed = !accepted || team->broken;
}

// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

#else /* Without MPI every team has one member, which has nobody to talk to. */

int sp_team_agree(struct sp_team *team, int result, struct sp_error *error)
{
    (void)team, (void)error;
    return result < 0 ? -1 : 0;
}

void sp_team_combine(struct sp_team *team, enum sp_team_operation operation, int64_t *values,
                     int count)
{
    (void)team, (void)operation, (void)values, (void)count;
}

void sp_team_offsets(struct sp_team *team, int64_t *values, int count)
{
    (void)team;
    memset(values, 0, (size_t)count * sizeof *values);
}

void sp_team_broadcast(struct sp_team *team, void *data, size_t size)
{
    (void)team, (void)data, (void)size;
}

int sp_team_gather(struct sp_team *team, struct sp_buffer *buffer, struct sp_error *error)
{
    (void)team;
    return buffer->failed ? sp_out_of_memory(error) : 0;
}

void sp_team_send(struct sp_team *team, int to, const struct sp_buffer *message)
{
    (void)to, (void)message;
    team->broken = true;
}

void sp_team_receive(struct sp_team *team, int from, struct sp_buffer *message)
{
    (void)from;
    team->broken = message->failed = true;
}

#endif
