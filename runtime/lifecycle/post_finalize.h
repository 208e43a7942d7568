/* An MPI job's profile is written in MPI_Finalize, before its ranks exit. These functions have it
 * brought up to date if a rank then enters a region, exits with another status than 0, goes on for
 * long, or exceeds the profile's peak memory. Not thread-safe; they use no heap. */
#ifndef SP_LIFECYCLE_POST_FINALIZE_H
#define SP_LIFECYCLE_POST_FINALIZE_H

#include "runtime/lifecycle/participant.h"

/* Notes when the MPI library's own MPI_Finalize begins, to tell later what counts as long. */
void sp_post_finalize_expect(void);

/* Notes the peak memory that the collective write has put in the profile. */
void sp_post_finalize_note_write(const struct sp_participant *participant);

/* Has the profile brought up to date at exit, if it was written before the latest region. */
void sp_post_finalize_note_work(const struct sp_participant *participant);

/* At exit, has the profile brought up to date if the process's end is news to it. The process must
 * have a recording in the launcher's run. */
void sp_post_finalize_conclude(const struct sp_participant *participant, int exit_status);

#endif
