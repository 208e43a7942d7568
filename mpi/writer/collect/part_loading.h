/* Reads one rank, and numbers its names. Not collective. */
#ifndef SP_WRITER_PART_LOADING_H
#define SP_WRITER_PART_LOADING_H

#include "mpi/writer/collect/part.h"
#include "runtime/run/layout.h"

/* The part starts as all zeros, and gets this member's numbers. Clear it in any case. */
int sp_part_load(struct sp_part *part, struct sp_catalog *catalog,
                 const struct sp_run_folder *folder, int rank, struct sp_error *error);

/* Turns them into the team's numbers. */
void sp_part_renumber(struct sp_part *part, const struct sp_renumbering *to_team);

void sp_part_clear(struct sp_part *part);

#endif
