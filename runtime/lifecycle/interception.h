/* Which runs record MPI calls, and why they cannot. interception.c also defines the hooks of the
 * MPI wrappers that ask and tell this. Thread-safe, unless said otherwise. */
#ifndef SP_LIFECYCLE_INTERCEPTION_H
#define SP_LIFECYCLE_INTERCEPTION_H

#include "runtime/lifecycle/participant.h"

/* For a program's own run that wants MPI calls: puts the wrappers in place. Not thread-safe. */
void sp_interception_start(void);

/* If the participant's run wants MPI calls and cannot have them, its profile says why. */
void sp_interception_explain(const struct sp_participant *participant);

#endif
