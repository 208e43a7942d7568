/* Finds the command to run, and tells whether the profiler can be loaded into it. */
#ifndef SP_LAUNCH_COMMAND_H
#define SP_LAUNCH_COMMAND_H

#include <limits.h>
#include <stdbool.h>

#include "runtime/base/error.h"

struct sp_command {
    char file[PATH_MAX];    /* what to execute; it has a slash */
    char program[PATH_MAX]; /* what the kernel loads for it: itself, or a script's interpreter */
};

/* Searches as execvp() does. On failure errno is ENOENT if something is missing. */
int sp_command_find(struct sp_command *command, const char *name, struct sp_error *error);

/* Replaces this process. Returns only on failure, with errno as sp_command_find() sets it. */
void sp_command_execute(const struct sp_command *command, char **argv, struct sp_error *error);

/* NULL, or why the dynamic loader would not preload into `program`, such as "is set-uid". */
const char *sp_command_obstacle(const char *program);

/* Whether the command starts the ranks of a job, as srun does. */
bool sp_command_starts_ranks(const char *name);

#endif
