/* Turns the ended recording of a program's own run into a profile: with the other ranks if all can,
 * or else by leaving it to the last rank out. Not thread-safe. */
#ifndef SP_LIFECYCLE_SESSION_WRITE_H
#define SP_LIFECYCLE_SESSION_WRITE_H

#include "runtime/bindings.h"
#include "runtime/lifecycle/participant.h"

/* Seals the recording, which stays the caller's. Collective unless `flags`, an enum sp_write_flags,
 * has SP_WRITE_ALONE. Adds to `result`, and returns an enum sp_status. A rank that could not record
 * passes NULL, so that the others do not wait for it. */
int sp_session_write(struct sp_participant *participant, struct sp_recording *recording,
                     unsigned flags, struct sp_write_result *result);

/* A run that was written while ranks were absent keeps its journals for them. At exit, this removes
 * those of the runs that no rank can join any more. */
void sp_kept_journals_remove(void);

#endif
