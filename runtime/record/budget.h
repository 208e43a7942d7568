/* Shares a rank's default timeline among its processes. Not thread-safe, not collective. */
#ifndef SP_RECORD_BUDGET_H
#define SP_RECORD_BUDGET_H

#include "runtime/record/recording.h"

/* Whether the recording may append this many more events. It takes more of the budget if need be.
 */
bool sp_budget_covers(struct sp_recording *recording, uint64_t events);

/* Frees the rank's whole budget again, when its events are discarded. */
void sp_budget_release(const struct sp_recording *recording);

#endif
