/* Turns the snapshot of one journal into lanes of a rank: ticks become nanoseconds, events are
 * checked and counted, and the regions that were open at a normal end are closed. Not thread-safe.
 */
#ifndef SP_JOURNAL_REPLAY_H
#define SP_JOURNAL_REPLAY_H

#include <stdbool.h>
#include <stdint.h>

#include "runtime/journal/alignment.h"
#include "runtime/journal/pool.h"
#include "runtime/journal/rank.h"
#include "runtime/journal/snapshot.h"

/* The journal's part in its rank. Instants are on the node's monotonic clock. */
struct sp_role {
    const char *events_file;        /* NULL to leave events out */
    struct sp_alignment *alignment; /* the rank's; replaced if is_rank and it has comparisons */
    bool is_rank;          /* its root region is the rank's; otherwise that only places the paths */
    bool is_rank_process;  /* it, or a program that the same process ran before */
    int64_t root_start_ns; /* if is_rank */
    int64_t replaced_ns;   /* when the process ran its next program, or 0 */
};

/* Adds the lanes and their counts to `rank`, and sets *end_ns (job's time) to the journal's end or
 * its last sign of life. Sets snapshot->is_damaged if events are lost. Fails for lack of memory. */
int sp_replay(struct sp_snapshot *snapshot, const struct sp_role *role, struct sp_rank *rank,
              struct sp_pool *kept, int64_t *end_ns);

#endif
