/* Clears the node of what ended ranks have left there. Not thread-safe. */
#ifndef SP_OBSERVER_SWEEP_H
#define SP_OBSERVER_SWEEP_H

#include "runtime/run/layout.h"

/* Mirrors a rank's folder on the node for the last time, and removes it. If its run is still there
 * and cannot take the copy, it stays. */
void sp_sweep_rank(const char *folder);

/* Clears the node of this user's other runs whose observers were killed. That takes a process of
 * its own, since another run's file server may have stalled; one for the node is enough. */
void sp_sweep_node(const struct sp_run_folder *own);

#endif
