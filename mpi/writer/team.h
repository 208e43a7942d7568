/* The processes that write one profile together: an MPI communicator, or one process without MPI.
 * Functions are collective over the team unless they say otherwise. */
#ifndef SP_WRITER_TEAM_H
#define SP_WRITER_TEAM_H

#ifdef HAVE_MPI
#include <mpi.h>
#endif

#include "mpi/writer/buffer.h"

/* A team of one makes no MPI call. */
struct sp_team {
    int member, size;
    bool broken; /* an MPI call has failed; the next sp_team_agree() reports it */
#ifdef HAVE_MPI
    MPI_Comm communicator;
#endif
};

#define SP_TEAM_OF_ONE ((struct sp_team){.size = 1})

#ifdef HAVE_MPI
/* The communicator stays the caller's, and returns its errors from now on. Not collective. */
struct sp_team sp_team_of(MPI_Comm communicator);
#endif

/* Returns -1 on all members if `result` is negative on any, with the first one's error. */
int sp_team_agree(struct sp_team *team, int result, struct sp_error *error);

enum sp_team_operation { SP_TEAM_SUM, SP_TEAM_MIN, SP_TEAM_MAX };

/* Replaces each value by the result over all members. */
void sp_team_combine(struct sp_team *team, enum sp_team_operation operation, int64_t *values,
                     int count);

/* Replaces each value by the sum over the members before this one. */
void sp_team_offsets(struct sp_team *team, int64_t *values, int count);

/* From member 0. */
void sp_team_broadcast(struct sp_team *team, void *data, size_t size);

/* Leaves all members' bytes, in order, in member 0's buffer. Fails on all members or none. */
int sp_team_gather(struct sp_team *team, struct sp_buffer *buffer, struct sp_error *error);

/* The members form a binomial tree. A member's children, in order, cover the members right after
 * it, so merging them in that order keeps the order of ranks. Not collective. */
enum { SP_TEAM_MAX_CHILDREN = 31 };
int sp_team_parent(const struct sp_team *team); /* -1 for member 0 */
int sp_team_children(const struct sp_team *team, int children[SP_TEAM_MAX_CHILDREN]);

/* Pass a message between two members, into an empty buffer. A failed buffer arrives as one. */
void sp_team_send(struct sp_team *team, int to, const struct sp_buffer *message);
void sp_team_receive(struct sp_team *team, int from, struct sp_buffer *message);

#endif
