/* Reads the source lines that a journal has times for. Not thread-safe. */
#ifndef SP_JOURNAL_LINES_H
#define SP_JOURNAL_LINES_H

#include "runtime/journal/snapshot.h"

/* Adds the block's line to the snapshot, with texts that belong to `kept`. */
void sp_lines_read(struct sp_snapshot *snapshot, const struct sp_block *head, struct sp_pool *kept);

#endif
