/* Where the rows of a share lie in the shared tables. */
#ifndef SP_WRITER_LAYOUT_H
#define SP_WRITER_LAYOUT_H

#include "mpi/writer/collect/share.h"

/* Collective. Gives every row its place, keeping of each rank's timeline what takes as much room
 * as `max_events` events. */
void sp_share_lay_out(struct sp_share *share, struct sp_team *team, uint64_t max_events);

/* Makes the ranks look as if they had recorded no timeline. Lay them out again afterwards. */
void sp_share_forget_timeline(struct sp_share *share);

#endif
