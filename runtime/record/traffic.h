/* A lane's messages: exact tallies, and a log in a window that is appended like the timeline's.
 * Belongs to the lane's thread. traffic.c also defines the rest of runtime/mpi_calls.h. */
#ifndef SP_RECORD_TRAFFIC_H
#define SP_RECORD_TRAFFIC_H

#include "runtime/mpi_calls.h"

/* Appends what the window holds, and gives the window back. */
void sp_traffic_close(struct sp_lane *lane);

/* Takes back a send that the lane has recorded at this node, and at this position of its log. */
void sp_traffic_revoke(struct sp_lane *lane, uint32_t node, uint64_t position,
                       const struct sp_mpi_message *message);

#endif
