/* What a task's suspension does to the calls that are open in its lane. Only the lane's thread may
 * call these, and `now` is in ticks. */
#ifndef SP_RECORD_AWAITS_H
#define SP_RECORD_AWAITS_H

#include "runtime/record/lane.h"

/* Opens the await, a call inside the innermost one, and stops the counters of the open calls. */
void sp_await_begin(struct sp_lane *lane, uint64_t now);

/* Ends the await and starts those counters again. Accepts a lane that is not waiting. */
void sp_await_end(struct sp_lane *lane, uint64_t now);

/* Tells readers that the innermost call's own time includes time in which it did not run. */
void sp_await_mark(struct sp_lane *lane);

/* For a task whose switches are not all told: open calls keep the time, but lose counts. */
void sp_await_hide(struct sp_lane *lane);

#endif
