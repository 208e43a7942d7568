/* Calls that a tracer records, among the program's own regions.
 *
 * A tracer starts and stops in the middle of functions, and a function may return with a region
 * open that it began. So its ends are never mistakes, and its calls give way to regions: one that
 * returns lasts until the regions inside it have ended. Only the lane's thread may call these. */
#ifndef SP_RECORD_TRACED_H
#define SP_RECORD_TRACED_H

#include "runtime/record/lane.h"

/* Whether the frame is a traced call, or what is left of a call that has moved to a side lane. */
bool sp_traced_gives_way(const struct sp_frame *frame);

/* Like sp_lane_match(), whose result it corrects. *frame is the lowest frame to close. */
enum sp_end_match sp_traced_match(struct sp_lane *lane, int region, const struct sp_frame **frame);

/* The lowest of the traced calls at the top that began after `ticks`, or NULL. */
const struct sp_frame *sp_traced_since(const struct sp_lane *lane, uint64_t ticks);

#endif
