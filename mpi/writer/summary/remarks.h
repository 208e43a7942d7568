/* The summary's account of what is missing or went wrong: each remark once, with its ranks. */
#ifndef SP_WRITER_REMARKS_H
#define SP_WRITER_REMARKS_H

#include "mpi/writer/collect/index.h"

void sp_summary_remarks(struct sp_buffer *out, const struct sp_index *index);

#endif
