/* Calls that overlap without one being inside the other.
 *
 * A call can have a holder: a generator, which may be suspended with the call open. If an end would
 * cross such a call, that call moves to a side lane of its thread, and keeps its start. Only the
 * lane's thread may call these. */
#ifndef SP_RECORD_OVERLAPS_H
#define SP_RECORD_OVERLAPS_H

#include "runtime/record/lane.h"

/* Gives the call of `region` that has just begun its holder, which is from sp_holder_key(). */
void sp_overlaps_hold(struct sp_lane *lane, int region, uint64_t holder);

/* Before an end in `lane`, whose thread has the lane `host`: moves the calls that it would cross,
 * or else its own. Returns the lane that has the call to end. `holder` may be 0. */
struct sp_lane *sp_overlaps_separate(struct sp_lane *lane, struct sp_lane *host, int region,
                                     uint64_t holder);

#endif
