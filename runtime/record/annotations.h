/* The metadata of a lane's calls. Only the lane's thread may add to it. annotations.c also
 * defines sp_annotate() and sp_annotate_call(). */
#ifndef SP_RECORD_ANNOTATIONS_H
#define SP_RECORD_ANNOTATIONS_H

#include "runtime/record/lane.h"

/* Gives the text of that number to the call of `node` that began at `ticks`, or with a node of -1
 * to all that begin from then on. */
void sp_lane_annotate(struct sp_lane *lane, uint64_t ticks, int32_t node, int32_t text);

#endif
