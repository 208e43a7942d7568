/* Numbers and tables as the summary shows them. The calling thread's locale must be "C" but for
 * its character set. */
#ifndef SP_WRITER_FORMAT_H
#define SP_WRITER_FORMAT_H

#include "mpi/writer/buffer.h"

/* Returned by value, so that several fit in one call of printf(). */
struct sp_word {
    char text[40];
};

struct sp_word sp_format_count(int64_t count); /* 1,234,567 */
struct sp_word sp_format_rank(int rank);       /* 1234 */
struct sp_word sp_format_time(double ns);      /* 12.3 ms */
struct sp_word sp_format_bytes(int64_t bytes); /* 45.2 MiB */
struct sp_word sp_format_value(double value);  /* 0.5, 1234, 1.235e+09; "-" for NaN */
const char *sp_plural(int64_t count);          /* "" or "s" */

/* A table whose first column is aligned left and the others right. Start it as {.columns = N}. */
struct sp_grid {
    int columns;
    struct sp_buffer texts, cells;
};

/* Adds the next cell, row by row. Any bytes are safe. */
void sp_grid_add(struct sp_grid *grid, int indent, const char *text);

/* Adds the rows that are not blank to `out`, and frees the grid. */
void sp_grid_finish(struct sp_grid *grid, struct sp_buffer *out);

#endif
