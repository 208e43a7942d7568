/* What a rank does after MPI_Finalize, and how it ends, which its written profile lacks. Not
 * thread-safe; uses no heap. */
#ifndef SP_LIFE_AFTERMATH_H
#define SP_LIFE_AFTERMATH_H

#include "runtime/life/member.h"

/* Call it just before the MPI library's own MPI_Finalize. */
void sp_aftermath_expect(void);

/* Call it once the rank has taken part in the collective write. */
void sp_aftermath_note_write(const struct sp_member *member);

/* Has the profile brought up to date at exit, if it was written before the latest region. */
void sp_aftermath_note_work(const struct sp_member *member);

/* Call it at exit, in a process of the launcher's run that has a recording. */
void sp_aftermath_conclude(const struct sp_member *member, int exit_status);

#endif
