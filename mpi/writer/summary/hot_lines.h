/* The summary's table of the lines that samples found most often: up to five, each with at least
 * 1% of the CPU time. */
#ifndef SP_WRITER_HOT_LINES_H
#define SP_WRITER_HOT_LINES_H

#include "mpi/writer/collect/index.h"
#include "mpi/writer/summary/totals.h"

/* Collective. Adds the samples of this member's ranks. */
void sp_hot_lines_add(struct sp_totals *totals, struct sp_team *team, const struct sp_share *share);

/* Prints the table to `out`, from reduced totals; or nothing without samples. Not collective. */
void sp_summary_hot_lines(struct sp_buffer *out, const struct sp_index *index,
                          const struct sp_totals *totals);

#endif
