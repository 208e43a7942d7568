/* Runs that were written while ranks were absent. Their journals wait for those until exit. Not
 * thread-safe. */
#ifndef SP_LIFECYCLE_KEPT_JOURNALS_H
#define SP_LIFECYCLE_KEPT_JOURNALS_H

#include "runtime/run/departure.h"

void sp_kept_journals_add(const struct sp_departure *departure);

/* Removes the journals of those that no rank can join any more. */
void sp_kept_journals_remove(void);

#endif
