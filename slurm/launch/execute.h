/* Runs the command. Not thread-safe. */
#ifndef SP_LAUNCH_EXECUTE_H
#define SP_LAUNCH_EXECUTE_H

#include <stdbool.h>

#include "runtime/base/command.h"

/* Replaces this process. Returns only on failure, with errno as sp_command_find() sets it. */
void sp_command_execute(const struct sp_command *command, char **argv, struct sp_error *error);

/* Whether the command starts the ranks of a job, as srun does. */
bool sp_command_starts_ranks(const char *name);

#endif
