/* The launcher's run, in every process under scope-launch. Nothing here takes a lock, since the
 * library's loading and the process's exit never overlap. */
#ifndef SP_LIFECYCLE_LAUNCHED_H
#define SP_LIFECYCLE_LAUNCHED_H

#include <stdbool.h>

#include "runtime/lifecycle/participant.h"

/* Joins the launcher's run, when the library is loaded. Returns whether this process is under
 * scope-launch. */
bool sp_launched_start(void);

/* This process in the launcher's run, or NULL if it is not under scope-launch. */
struct sp_participant *sp_launched_participant(void);

/* At exit, the first ends the recording and the second leaves the run; the counters stop in
 * between. Safe in _exit() if `is_normal` is false. */
void sp_launched_conclude(int exit_status, bool is_normal);
void sp_launched_depart(void);

#endif
