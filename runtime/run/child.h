/* Runs a program of ours from inside the application, whose wait() and SIGCHLD handler never learn
 * of it. No fork handler runs and no heap is used, so it is safe in _exit(). Thread-safe. */
#ifndef SP_RUN_CHILD_H
#define SP_RUN_CHILD_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

/* Waits for the program, and gives the one line that it printed; fails if there is none. Its
 * environment lacks the "NAME=value" entries that are withheld. */
int sp_child_run(char *const *arguments, bool (*is_withheld)(const char *variable),
                 char line[PATH_MAX]);

/* Whether sp_child_detach() may be used. It may not where the program would become the
 * application's child, or under Valgrind or ThreadSanitizer. */
bool sp_child_can_detach(void);

/* Starts a program in a session of its own, with all signals blocked, and without LD_PRELOAD. Its
 * standard input is a pidfd of this process, or else /dev/null. `error_fd` may be -1. `started`
 * runs in another process that shares this one's memory, once the program has started or failed
 * to. */
void sp_child_detach(char *const *arguments, int error_fd,
                     void (*started)(pid_t pid, void *context), void *context);

/* From now on sp_child_run() leaves its program running, and returns at once. Signal-safe. */
void sp_child_hurry(void);

#endif
