/* The time that a rank runs on after MPI_Finalize, which its written profile lacks. Not
 * thread-safe; uses no heap. */
#ifndef SP_LIFE_AFTERMATH_H
#define SP_LIFE_AFTERMATH_H

#include "runtime/life/member.h"

/* Call it just before the MPI library's own MPI_Finalize. */
void sp_aftermath_expect(void);

/* Has the profile written again at exit, if it was written before this process's latest region. */
void sp_aftermath_note_work(const struct sp_member *member);

/* Call it at exit, in a process of the launcher's run that has a recording. */
void sp_aftermath_conclude(const struct sp_member *member, int exit_status);

#endif
