/* Stands in for runtime/journal/rank.h. Real journals hold measured times; these ranks hold numbers
 * chosen by the test, so that results can be worked out by hand. */
#ifndef SP_TESTS_SCRIPTED_RANKS_H
#define SP_TESTS_SCRIPTED_RANKS_H

#include "runtime/journal/rank.h"

#define SCRIPT_START_NS INT64_C(1700000000000000000)

/* Completes each rank that is loaded. It starts finished, one second long, and without lanes. */
extern void (*script)(struct sp_rank *rank);

/* Reading events fails while this is set. */
extern bool script_events_unreadable;

/* A lane's events, if the script sets event_count, are all of its last path. */
struct sp_rank_lane *script_lane(struct sp_rank *rank, enum sp_lane_kind kind);

/* The name is copied. Returns the path, which stays where it is. */
struct sp_path *script_path(struct sp_rank_lane *lane, int32_t parent, const char *name,
                            uint64_t calls, int64_t total_ns);

/* The counts are copied, one for each of the lane's counters. */
void script_counts(const struct sp_rank_lane *lane, struct sp_path *path, const double *counts);

void script_note(struct sp_rank *rank, const char *text);

#endif
