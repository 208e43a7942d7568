/* Clears the node of what ranks that have ended left there. Not thread-safe. */
#ifndef SP_OBSERVER_SWEEP_H
#define SP_OBSERVER_SWEEP_H

#include "runtime/run/layout.h"

/* Mirrors a rank's folder on the node for the last time, and removes it. If its run is still there
 * and cannot take the copy, it stays. */
void sp_sweep_rank(const char *folder);

/* Calls sp_sweep_rank(), in the background, for this user's other runs whose observers were
 * killed. */
void sp_sweep_node(const struct sp_run_folder *own);

#endif
