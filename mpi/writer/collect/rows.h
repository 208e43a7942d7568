/* One rank's rows of each shared table. The producers are those of struct sp_table; when the sink
 * fails they return -1 and leave the error alone. */
#ifndef SP_WRITER_ROWS_H
#define SP_WRITER_ROWS_H

#include "mpi/writer/collect/numbered_rank.h"

int sp_produce_events(const struct sp_numbered_rank *numbered, struct sp_sink *sink,
                      struct sp_error *error);
int sp_produce_stats(const struct sp_numbered_rank *numbered, struct sp_sink *sink,
                     struct sp_error *error);
int sp_produce_counters(const struct sp_numbered_rank *numbered, struct sp_sink *sink,
                        struct sp_error *error);
int sp_produce_metrics(const struct sp_numbered_rank *numbered, struct sp_sink *sink,
                       struct sp_error *error);
int sp_produce_annotations(const struct sp_numbered_rank *numbered, struct sp_sink *sink,
                           struct sp_error *error);

int sp_put_row(struct sp_sink *sink, const void *row, size_t size);

/* Adds all of a rank's rows of a table to a buffer. */
int sp_produce_into(struct sp_buffer *rows, const struct sp_table *table,
                    const struct sp_numbered_rank *numbered);

#endif
