/* Adds up the members' sums along the team's tree. */
#ifndef SP_WRITER_REDUCE_H
#define SP_WRITER_REDUCE_H

#include "mpi/writer/team.h"

/* Collective. Member 0 ends with the team's `sums`, or with `*failed`, which merge() may set too.
 * merge() gets what pack() has put into a message on later members, in the order of their ranks.
 * Neither is called after a failure. */
void sp_reduce(struct sp_team *team, void *sums, bool *failed,
               void (*pack)(const void *sums, struct sp_buffer *message),
               void (*merge)(void *sums, const struct sp_buffer *message));

#endif
