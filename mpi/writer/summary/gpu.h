/* The summary's part on GPUs. */
#ifndef SP_WRITER_SUMMARY_GPU_H
#define SP_WRITER_SUMMARY_GPU_H

#include "mpi/writer/collect/index.h"

/* Collective. Member 0's empty buffer gets the device times of each call path. */
void sp_gpu_totals_reduce(struct sp_buffer *totals, struct sp_team *team,
                          const struct sp_share *share);

/* Prints nothing for a run without GPUs. */
void sp_summary_gpu(struct sp_buffer *out, const struct sp_index *index,
                    const struct sp_buffer *totals);

#endif
