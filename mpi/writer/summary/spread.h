/* The summary's lines on the share of MPI, and on the region whose own time differs most between
 * the ranks. Not collective. */
#ifndef SP_WRITER_SPREAD_H
#define SP_WRITER_SPREAD_H

#include "mpi/writer/collect/index.h"
#include "mpi/writer/summary/totals.h"

/* Adds one rank's own time in each region of work, in MPI calls, and outside all regions. */
void sp_spread_add(struct sp_totals *totals, const struct sp_numbered_rank *numbered);

/* Prints the lines to `out`, from reduced totals. */
void sp_summary_spread(struct sp_buffer *out, const struct sp_index *index,
                       const struct sp_totals *totals);

#endif
