/* Puts a note in the profile when the program calls MPI_Isendrecv() or one of its kin. They are the
 * only calls that move messages with no wrapper and no MPI_Start() to tell of it. Not thread-safe.
 */
#ifndef SP_CALLS_UNRECORDED_H
#define SP_CALLS_UNRECORDED_H

/* Call it once, with a handle of the MPI library, when sp_library is linked. */
void sp_unrecorded_watch(void *library);

#endif
