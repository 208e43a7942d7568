/* The text that ends a run. Its length is bounded, and it does not depend on the locale. */
#ifndef SP_WRITER_SUMMARY_H
#define SP_WRITER_SUMMARY_H

#include "mpi/writer/collect/index.h"

/* Collective. Member 0 adds the text to `out`; its last line ends with `file`. */
void sp_summary_compose(struct sp_buffer *out, struct sp_team *team, const struct sp_share *share,
                        const struct sp_index *index, const char *label, const char *file);

#endif
