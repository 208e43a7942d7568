/* Times the recorder's hot path on a lane that belongs to no recording. Thread-safe. */
#ifndef SP_RECORD_COST_H
#define SP_RECORD_COST_H

#include "runtime/plugins/counters.h"

/* Ticks that one empty call costs, without the writing of full windows; 0 if it cannot be told.
 * `counter_plugin` may be NULL. */
double sp_measure_call_cost(const struct sp_counter_plugin *counter_plugin);

#endif
