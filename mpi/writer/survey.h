/* Tells from a run's ranks whether its journals may go once they are written. Not collective. */
#ifndef SP_WRITER_SURVEY_H
#define SP_WRITER_SURVEY_H

#include "mpi/writer/request.h"
#include "runtime/journal/rank.h"

/* The exit status of a rank that was written in MPI_Finalize, and then crashed or was killed. */
enum { SP_EXIT_DIED = -2 };

/* Counts the rank in the outcome, and gives it SP_EXIT_DIED if that applies. */
void sp_survey_rank(struct sp_write_outcome *outcome, struct sp_rank *rank,
                    const struct sp_write_request *request);

/* Whether this node has the rank's journals under --journal-dir. */
bool sp_rank_is_local(const struct sp_run_folder *folder, int rank);

#endif
