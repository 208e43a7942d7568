/* Adds one journal's stacks and sites to its rank. Not thread-safe. */
#ifndef SP_JOURNAL_SITE_READING_H
#define SP_JOURNAL_SITE_READING_H

#include "runtime/journal/snapshot.h"

/* Takes in a block of code, frames or sites, and ignores any other. */
void sp_sites_read_block(struct sp_snapshot *snapshot, const struct sp_block *block,
                         struct sp_pool *kept);

/* After the journal's lanes, of which the first is `first_lane`, have been added. Adds a lane for
 * each thread that has sites and no regions. */
void sp_sites_add(struct sp_snapshot *snapshot, size_t first_lane, bool is_rank_process,
                  struct sp_rank *rank, struct sp_pool *kept);

#endif
