/* /lines, and the texts in /source_lines that it refers to. Not collective. */
#ifndef SP_WRITER_LINE_ROWS_H
#define SP_WRITER_LINE_ROWS_H

#include "mpi/writer/collect/numbered_rank.h"

/* Gives each of the rank's lines its number in the catalog. Fails for lack of memory. */
int sp_name_lines(struct sp_numbered_rank *numbered, struct sp_catalog *catalog);

/* Its texts belong to the catalog. */
struct sp_source_line sp_named_line(const struct sp_catalog *catalog, int32_t number);

sp_producer sp_produce_lines;

#endif
