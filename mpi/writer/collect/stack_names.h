/* Turns the stacks of a member's ranks into names: addresses become functions and lines. */
#ifndef SP_WRITER_STACK_NAMES_H
#define SP_WRITER_STACK_NAMES_H

#include "mpi/writer/collect/numbered_rank.h"

/* Once the lanes have their paths: fills each rank's `sites`, and makes room for its `samples`.
 * Fails for lack of memory. */
int sp_name_stacks(struct sp_catalog *catalog, struct sp_numbered_rank *ranks, size_t count);

/* Once the lanes have the team's paths. */
void sp_renumber_sites(struct sp_numbered_rank *numbered, const struct sp_renumbering *to_team);

/* Once the lanes have their places in the file. */
void sp_place_sites(struct sp_numbered_rank *numbered);

#endif
