/* A program's own run may be written while some ranks are absent. Its journals are then kept for
 * those ranks until exit. Not thread-safe. */
#ifndef SP_LIFECYCLE_KEPT_JOURNALS_H
#define SP_LIFECYCLE_KEPT_JOURNALS_H

#include "runtime/run/departure.h"

/* Remembers the run that this departure had written. */
void sp_kept_journals_add(const struct sp_departure *departure);

/* At exit, removes the journals of the remembered runs that no rank can join any more. */
void sp_kept_journals_remove(void);

#endif
