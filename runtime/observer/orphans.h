/* Finds the processes of a rank under scope-launch whose parents have ended. Not thread-safe. */
#ifndef SP_OBSERVER_ORPHANS_H
#define SP_OBSERVER_ORPHANS_H

#include <sys/types.h>

#include "runtime/base/process.h"

/* Calls `visit` for each such process under the launch of `launched`. */
void sp_orphans_visit(const struct sp_process *launched, void (*visit)(pid_t pid, void *context),
                      void *context);

#endif
