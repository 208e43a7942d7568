/* A lane's messages: exact tallies, and a log in a window that is appended like the timeline's.
 * Belongs to the lane's thread. */
#ifndef SP_RECORD_TRAFFIC_H
#define SP_RECORD_TRAFFIC_H

#include <stdint.h>

#include "runtime/mpi_calls.h"

/* The call that began a message, and the one that completed it. Times are ticks. */
struct sp_message_place {
    uint32_t node, end_node;
    uint64_t posted, start, end;
};

/* Makes lane->traffic on first use. Keeps errno. */
void sp_traffic_add(struct sp_lane *lane, const struct sp_mpi_message *message,
                    const struct sp_message_place *place);

/* Appends what the window holds, and gives the window back. */
void sp_traffic_close(struct sp_lane *lane);

/* Frees the private memory. The journal is not touched. */
void sp_traffic_destroy(struct sp_lane *lane);

#endif
