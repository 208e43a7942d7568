/* Reads a rank from the journals of all its processes. Thread-safe, not collective. */
#ifndef SP_JOURNAL_LOADING_H
#define SP_JOURNAL_LOADING_H

#include "runtime/journal/rank.h"
#include "runtime/run/folder.h"

enum sp_rank_parts {
    SP_RANK_WITH_EVENTS,
    SP_RANK_WITHOUT_EVENTS, /* quick: no event or message is counted, nor any that was dropped */
};

/* Fails only when memory runs out. A rank without journals is returned as missing. It is the
 * caller's, for sp_rank_destroy(). */
struct sp_rank *sp_rank_load(const struct sp_run_folder *folder, int rank, enum sp_rank_parts parts,
                             struct sp_error *error);

#endif
