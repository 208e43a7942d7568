/* Runs the command. Not thread-safe. */
#ifndef SP_LAUNCH_EXECUTE_H
#define SP_LAUNCH_EXECUTE_H

#include <stdbool.h>

#include "runtime/base/command.h"

/* Replaces this process. Returns only on failure, with errno as sp_command_find() sets it. */
void sp_command_execute(const struct sp_command *command, char **argv, struct sp_error *error);

/* Starts a relay, for a program that the profiler cannot be loaded into: this process becomes
 * scope-launch again, now with the profiler, which opens the rank's journal. Returns only on
 * failure. */
void sp_relay_execute(const struct sp_command *command, char **argv, struct sp_error *error);

/* In a relay, replaces this process by the command. Returns 0 if this process is no relay, and -1,
 * with a message, if the command does not run. */
int sp_relay_resume(char **argv);

/* Whether the command starts the ranks of a job, as srun does. */
bool sp_command_starts_ranks(const char *name);

#endif
