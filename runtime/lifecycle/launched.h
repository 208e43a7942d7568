/* The launcher's run, in every process under scope-launch. Nothing here takes a lock: the load
 * and the exit come in turn. */
#ifndef SP_LIFECYCLE_LAUNCHED_H
#define SP_LIFECYCLE_LAUNCHED_H

#include <stdbool.h>

#include "runtime/lifecycle/participant.h"

/* At load time. Returns whether this process is under scope-launch. */
bool sp_launched_start(void);

/* NULL unless it is. */
struct sp_participant *sp_launched_participant(void);

/* At exit, in two steps, between which the counters stop. Fit for _exit() unless `is_normal`. */
void sp_launched_conclude(int exit_status, bool is_normal);
void sp_launched_depart(void);

#endif
