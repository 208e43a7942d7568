/* The summary's call tree, with times and the main metrics of each counter group. */
#ifndef SP_WRITER_TREE_H
#define SP_WRITER_TREE_H

#include "mpi/writer/collect/index.h"
#include "mpi/writer/summary/totals.h"

/* Prints the table to `out`, from reduced totals. Not collective. */
void sp_summary_tree(struct sp_buffer *out, const struct sp_index *index,
                     const struct sp_catalog *catalog, const struct sp_totals *totals);

#endif
