/* The writer: turns the journals of a run into one HDF5 file. Not thread-safe. */
#ifndef SP_WRITER_WRITE_H
#define SP_WRITER_WRITE_H

#include "mpi/writer/request.h"
#include "mpi/writer/team.h"

/* Collective; fails on all members or none, and then leaves no file. Member 0 adds the summary to
 * `summary`, for the caller to print, unless the request is quiet. Removes no journal. A
 * failure to write to the archive is only a warning. */
int sp_write_profile(struct sp_team *team, const struct sp_write_request *request,
                     struct sp_write_outcome *outcome, struct sp_buffer *summary,
                     struct sp_error *error);

/* Whether the file has all that the journals which were read hold. */
bool sp_write_is_complete(const struct sp_write_outcome *outcome);

#endif
