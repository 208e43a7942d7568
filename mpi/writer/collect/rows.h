/* One rank's rows of the shared tables. Not collective. */
#ifndef SP_WRITER_ROWS_H
#define SP_WRITER_ROWS_H

#include "mpi/writer/collect/numbered_rank.h"

sp_producer sp_produce_events, sp_produce_stats, sp_produce_counters, sp_produce_metrics,
    sp_produce_annotations;
/* In message_rows.c. */
sp_producer sp_produce_messages, sp_produce_mpi_stats, sp_produce_matrix, sp_produce_sizes;

/* For the visitor of one lane's timeline. */
struct sp_lane_sink {
    struct sp_sink *sink;
    const struct sp_numbered_lane *lane;
};

/* Copies a row. Returns -1 once the sink has failed, for a visitor that should stop then. */
int sp_put_row(struct sp_sink *sink, const void *row);

/* Adds all of a rank's rows of a table to a buffer. */
int sp_produce_into(struct sp_buffer *rows, const struct sp_table *table,
                    const struct sp_numbered_rank *numbered);

#endif
