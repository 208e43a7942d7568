/* Finds a command, and tells whether the profiler can be loaded into it. No heap is used.
 * Thread-safe. */
#ifndef SP_BASE_COMMAND_H
#define SP_BASE_COMMAND_H

#include <limits.h>
#include <stdbool.h>

#include "runtime/base/error.h"

struct sp_command {
    char file[PATH_MAX];    /* what to execute; it has a slash */
    char program[PATH_MAX]; /* what the kernel loads for it: itself, or a script's interpreter */
};

/* Searches as execvp() does. On failure errno is ENOENT if something is missing. */
int sp_command_find(struct sp_command *command, const char *name, struct sp_error *error);

/* Why the dynamic loader would not preload into a program. */
struct sp_obstacle {
    const char *text; /* such as "is set-uid"; NULL if there is none */
    bool is_foreign; /* its loader would complain of our LD_PRELOAD, if the kernel runs it at all */
};

struct sp_obstacle sp_command_obstacle(const char *program);

#endif
