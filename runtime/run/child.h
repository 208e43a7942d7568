/* Runs a program of ours from inside the application, whose wait() and SIGCHLD handler never learn
 * of it. No fork handler runs and no heap is used, so it is fit for _exit(). Thread-safe. */
#ifndef SP_RUN_CHILD_H
#define SP_RUN_CHILD_H

#include <limits.h>
#include <stdbool.h>

/* Waits for the program, and gives the one line that it printed; fails if there is none. Its
 * environment lacks the "NAME=value" entries that are withheld. */
int sp_child_run(char *const *arguments, bool (*is_withheld)(const char *variable),
                 char line[PATH_MAX]);

#endif
