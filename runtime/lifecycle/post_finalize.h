/* What a rank does after MPI_Finalize, and how it ends, which its written profile lacks. Not
 * thread-safe; uses no heap. */
#ifndef SP_LIFECYCLE_POST_FINALIZE_H
#define SP_LIFECYCLE_POST_FINALIZE_H

#include "runtime/lifecycle/participant.h"

/* Call it just before the MPI library's own MPI_Finalize. */
void sp_post_finalize_expect(void);

/* Call it once the rank has taken part in the collective write. */
void sp_post_finalize_note_write(const struct sp_participant *participant);

/* Has the profile brought up to date at exit, if it was written before the latest region. */
void sp_post_finalize_note_work(const struct sp_participant *participant);

/* Call it at exit, in a process of the launcher's run that has a recording. */
void sp_post_finalize_conclude(const struct sp_participant *participant, int exit_status);

#endif
