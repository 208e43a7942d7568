/* The summary's account of the lines that samples found most often. */
#ifndef SP_WRITER_HOT_LINES_H
#define SP_WRITER_HOT_LINES_H

#include "mpi/writer/collect/index.h"

/* Sums by frame, over the team's ranks. All zeros is none. */
struct sp_hot_lines {
    int64_t frame_count;
    int64_t *sums;
};

/* Collective. Leaves it empty without samples, or for lack of memory. */
void sp_hot_lines_reduce(struct sp_hot_lines *lines, struct sp_team *team,
                         const struct sp_share *share);

void sp_summary_hot_lines(struct sp_buffer *out, const struct sp_index *index,
                          const struct sp_hot_lines *lines);

void sp_hot_lines_clear(struct sp_hot_lines *lines);

#endif
