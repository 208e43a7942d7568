/* Turns the snapshot of one journal into lanes of a rank: ticks become nanoseconds, events are
 * checked and counted, and the regions that were open at a normal end are closed. Not thread-safe.
 */
#ifndef SP_JOURNAL_REPLAY_H
#define SP_JOURNAL_REPLAY_H

#include "runtime/journal/snapshot.h"

/* Adds the lanes and their counts to `rank`, and sets *end_ns (job's time) to the journal's end or
 * its last sign of life. Sets snapshot->is_damaged if events are lost. Fails for lack of memory. */
int sp_replay(struct sp_snapshot *snapshot, const struct sp_role *role, struct sp_rank *rank,
              struct sp_pool *kept, int64_t *end_ns);

#endif
