/* Has the ranks meet at the start of MPI_Finalize(), where waiting for all can be a deadlock: MPI
 * has yet to call the delete callbacks of MPI_COMM_SELF, and another rank may be waiting for a
 * message that one of them sends. Not thread-safe. */
#ifndef SP_MPI_FINALIZING_H
#define SP_MPI_FINALIZING_H

#include <stdbool.h>

/* The plugin's functions of these names. */
void sp_expect_finalize(void);
bool sp_meet_to_finalize(void *communicator, double patience_s);

#endif
