/* Gives a finished draft its name, without losing another run's profile. Not collective. */
#ifndef SP_WRITER_PUBLISH_H
#define SP_WRITER_PUBLISH_H

#include "mpi/writer/collect/index.h"
#include "mpi/writer/file/draft.h"
#include "mpi/writer/request.h"

/* Sets outcome->file and outcome->kept_existing. The draft may be left for the caller to discard.
 * Warns when a name is taken. */
int sp_draft_publish(const struct sp_draft *draft, const struct sp_index *index,
                     const struct sp_write_request *request, struct sp_write_outcome *outcome,
                     struct sp_error *error);

/* Where a run's profile goes when the output's name is taken: <stem>.<run id>.h5. */
int sp_side_name(char path[PATH_MAX], const char *output, const char *run_id);

#endif
