/* Gives a finished draft its name, without losing any file but the profile that a rerun replaces.
 * Not collective. */
#ifndef SP_WRITER_PUBLISH_H
#define SP_WRITER_PUBLISH_H

#include "mpi/writer/collect/index.h"
#include "mpi/writer/file/draft.h"
#include "mpi/writer/file/existing.h"
#include "mpi/writer/request.h"

/* Sets outcome->file and outcome->kept_existing. The draft may be left for the caller to discard.
 * Warns when a name is taken. */
int sp_draft_publish(const struct sp_draft *draft, const struct sp_index *index,
                     const struct sp_write_request *request, struct sp_write_outcome *outcome,
                     struct sp_error *error);

/* Looks for a run's profile at `output`, and under the names that it gets when that one is taken.
 * `began_ns` is as for sp_existing_is_of(). */
bool sp_find_profile(char path[PATH_MAX], struct sp_existing *existing, const char *output,
                     const char *run_id, int64_t began_ns);

#endif
