/* Runs the command without a profile when the launcher cannot go on. Not thread-safe. */
#ifndef SP_LAUNCH_RESCUE_H
#define SP_LAUNCH_RESCUE_H

#include "runtime/base/command.h"
#include "runtime/base/job.h"

/* Notes the environment. Until sp_rescue_disarm(), a crash of the launcher, as in a library that
 * is cut short, or on a stack that is too small, runs the command as it is. */
void sp_rescue_arm(const struct sp_command *command, char **argv, const struct sp_job *job);
void sp_rescue_disarm(void);

/* Puts back the environment that sp_rescue_arm() has noted. */
void sp_rescue_environment(void);

#endif
