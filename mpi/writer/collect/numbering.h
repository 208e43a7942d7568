/* Reads one rank, and numbers its names. Not collective. */
#ifndef SP_WRITER_NUMBERING_H
#define SP_WRITER_NUMBERING_H

#include "mpi/writer/collect/numbered_rank.h"
#include "runtime/run/layout.h"

/* The rank starts as all zeros, and gets this member's numbers. Clear it in any case. */
int sp_numbered_rank_load(struct sp_numbered_rank *numbered, struct sp_catalog *catalog,
                          const struct sp_run_folder *folder, int rank, struct sp_error *error);

/* Turns them into the team's numbers. */
void sp_numbered_rank_renumber(struct sp_numbered_rank *numbered,
                               const struct sp_renumbering *to_team);

void sp_numbered_rank_clear(struct sp_numbered_rank *numbered);

#endif
