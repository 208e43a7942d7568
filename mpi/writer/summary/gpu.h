/* The summary's part on GPUs. */
#ifndef SP_WRITER_SUMMARY_GPU_H
#define SP_WRITER_SUMMARY_GPU_H

#include "mpi/writer/collect/index.h"
#include "mpi/writer/summary/totals.h"

/* Adds one rank's device times. Not collective. */
void sp_gpu_totals_add(struct sp_totals *totals, const struct sp_numbered_rank *numbered);

/* Prints nothing for a run without GPUs. */
void sp_summary_gpu(struct sp_buffer *out, const struct sp_index *index,
                    const struct sp_totals *totals);

#endif
