/* Reads the metadata of a lane's calls back. Not thread-safe. */
#ifndef SP_JOURNAL_ANNOTATIONS_H
#define SP_JOURNAL_ANNOTATIONS_H

#include "runtime/journal/snapshot.h"

/* Fills in the annotations of a lane that has a timeline. They belong to `kept`. */
void sp_annotations_add(const struct sp_snapshot *snapshot, const struct sp_snapshot_lane *source,
                        struct sp_rank_lane *lane, struct sp_pool *kept);

#endif
