/* A member's share of a run: a block of ranks, with the numbers and places that they have in the
 * file. */
#ifndef SP_WRITER_SHARE_H
#define SP_WRITER_SHARE_H

#include "mpi/writer/collect/module_tables.h"
#include "runtime/journal/rank.h"

/* All zeros is an empty share. */
struct sp_share {
    struct sp_numbered_rank *ranks;
    size_t rank_count;
    struct sp_catalog catalog; /* the team's, on member 0; empty on the others */
    int64_t origin_ns;
    bool has_default_size;         /* the limit on the timeline is the budget, and not --max-size */
    int first_present;             /* the team's first rank with properties, if any */
    struct sp_file_tables *tables; /* the same on all members */
    struct sp_span rows[SP_MAX_TABLES]; /* this member's */
    int64_t total_rows[SP_MAX_TABLES];  /* the team's */
};

/* Collective. Reads this member's ranks and unifies their names. Clear the share in any case. */
int sp_share_load(struct sp_share *share, struct sp_team *team, const struct sp_run_folder *folder,
                  struct sp_error *error);

void sp_share_clear(struct sp_share *share);

#endif
