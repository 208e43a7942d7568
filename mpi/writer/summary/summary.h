/* The text that is printed when a profile has been written. It states facts only: what they mean
 * is for the diagnosis in Python. Its numbers follow the same rules as Python's. */
#ifndef SP_WRITER_SUMMARY_H
#define SP_WRITER_SUMMARY_H

#include "mpi/writer/collect/index.h"

/* Collective. Member 0 adds the text to `out`; its last line ends with `file`. */
void sp_summary_compose(struct sp_buffer *out, struct sp_team *team, const struct sp_share *share,
                        const struct sp_index *index, const char *label, const char *file);

#endif
