/* Runs that were written while ranks were absent. Their journals wait for those until exit. Not
 * thread-safe. */
#ifndef SP_LIFE_LEFTOVERS_H
#define SP_LIFE_LEFTOVERS_H

#include "runtime/run/departure.h"

void sp_leftovers_add(const struct sp_departure *departure);

/* Removes the journals of those that no rank can join any more. */
void sp_leftovers_remove(void);

#endif
