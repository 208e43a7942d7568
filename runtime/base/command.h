/* Finds a command, and tells whether the profiler can be loaded into it. No heap is used.
 * Thread-safe. */
#ifndef SP_BASE_COMMAND_H
#define SP_BASE_COMMAND_H

#include <limits.h>

#include "runtime/base/error.h"

struct sp_command {
    char file[PATH_MAX];    /* what to execute; it has a slash */
    char program[PATH_MAX]; /* what the kernel loads for it: itself, or a script's interpreter */
};

/* Searches as execvp() does. On failure errno is ENOENT if something is missing. */
int sp_command_find(struct sp_command *command, const char *name, struct sp_error *error);

/* NULL, or why the dynamic loader would not preload into `program`, such as "is set-uid". */
const char *sp_command_obstacle(const char *program);

#endif
