/* One rank's rows of the shared tables on MPI. The producers are like those of rows.h. */
#ifndef SP_WRITER_MESSAGE_ROWS_H
#define SP_WRITER_MESSAGE_ROWS_H

#include "mpi/writer/collect/numbered_rank.h"

int sp_produce_messages(const struct sp_numbered_rank *numbered, struct sp_sink *sink,
                        struct sp_error *error);
int sp_produce_mpi_stats(const struct sp_numbered_rank *numbered, struct sp_sink *sink,
                         struct sp_error *error);
int sp_produce_matrix(const struct sp_numbered_rank *numbered, struct sp_sink *sink,
                      struct sp_error *error);
int sp_produce_sizes(const struct sp_numbered_rank *numbered, struct sp_sink *sink,
                     struct sp_error *error);

#endif
