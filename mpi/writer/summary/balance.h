/* The summary's lines on the MPI share and the worst imbalance. */
#ifndef SP_WRITER_BALANCE_H
#define SP_WRITER_BALANCE_H

#include "mpi/writer/collect/index.h"
#include "mpi/writer/summary/workload.h"

void sp_summary_balance(struct sp_buffer *out, const struct sp_index *index,
                        const struct sp_workload *workload);

#endif
