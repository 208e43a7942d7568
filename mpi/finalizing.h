/* Has the ranks meet inside MPI_Finalize(), after the application's delete callbacks of
 * MPI_COMM_SELF. Waiting any earlier can be a deadlock, since another rank may be waiting for a
 * message that one of those sends. Not thread-safe. */
#ifndef SP_MPI_FINALIZING_H
#define SP_MPI_FINALIZING_H

#include <stdbool.h>

/* The plugin's functions of these names. */
void sp_expect_finalize(const void *communicator, void (*callback)(void));
bool sp_finalize_waits(void);
void sp_enter_finalize(void);
bool sp_meet_in_finalize(bool is_willing, double patience_s);

#endif
