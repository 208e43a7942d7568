/* The summary's line on --memory: the rank with the highest peak, and what it held then. */
#ifndef SP_WRITER_SUMMARY_MEMORY_H
#define SP_WRITER_SUMMARY_MEMORY_H

#include "mpi/writer/collect/index.h"

struct sp_memory_outline {
    int64_t rank; /* -1 if memory was not sampled, or none was allocated */
    int64_t peak, unfreed, has_ended;
    int64_t frame, frame_bytes; /* that held the most at the peak, or -1 */
};

/* Collective. Every member gets the outline of the team's highest peak. */
struct sp_memory_outline sp_memory_outline_reduce(struct sp_team *team,
                                                  const struct sp_share *share);

void sp_summary_memory(struct sp_buffer *out, const struct sp_index *index,
                       const struct sp_memory_outline *outline);

#endif
