/* Ends a rank whose launched process has exited without telling the profiler: by a raw system call
 * as Go does, from a crash handler, or as a program that could not be followed. Not thread-safe. */
#ifndef SP_OBSERVER_ENDING_H
#define SP_OBSERVER_ENDING_H

#include <sys/types.h>

#include "runtime/base/process.h"
#include "runtime/run/layout.h"

/* The status of the process that has ended, as wait() gives it, or -1 if it is not known. */
int sp_ending_wait_status(const struct sp_process *process, int pidfd);

/* Closes the last journal of the opener `pid`, if that exited and left it open. Returns whether it
 * did. The journal of a process that was killed stays as it is. */
bool sp_ending_conclude(const struct sp_run_folder *folder, int rank, pid_t pid, int wait_status);

/* After sp_ending_conclude(), leaves the run in the rank's place. If the rank is the last, that has
 * the profile written. */
void sp_ending_depart(const struct sp_run_folder *folder, int rank, bool has_failed);

#endif
