/* Completes a file whose shared tables are written: the index, each rank's views, and the
 * attributes. Member 0 does this alone, because strings cannot be written in parallel. */
#ifndef SP_WRITER_INDEX_TABLES_H
#define SP_WRITER_INDEX_TABLES_H

#include "mpi/writer/collect/index.h"
#include "mpi/writer/file/draft.h"
#include "mpi/writer/request.h"

/* The most bytes that it can add. */
uint64_t sp_index_tables_size(const struct sp_index *index, const struct sp_options *options);

int sp_index_tables_write(const struct sp_draft *draft, const struct sp_index *index,
                          const struct sp_write_request *request, struct sp_error *error);

#endif
