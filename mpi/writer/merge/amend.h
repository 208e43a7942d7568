/* Brings a profile that was written in MPI_Finalize up to date with how its ranks ended, without
 * reading or writing its timeline.
 *
 * Numbers are overwritten where they lie, and nothing is added or moved. So the file is whole at
 * every moment, and the next merge completes what a kill cut short. Not collective. */
#ifndef SP_MERGE_AMEND_H
#define SP_MERGE_AMEND_H

#include "mpi/writer/request.h"

/* Returns true, and sets the outcome, if the profile now has all that the journals hold. Otherwise
 * it must be written again, though it may have got some exit statuses.
 *
 * A compressed timeline cannot be overwritten, so its last events stay as they are. That counts as
 * success only if it `is_large`. */
bool sp_amend_profile(const struct sp_write_request *request, bool is_large,
                      struct sp_write_outcome *outcome);

#endif
