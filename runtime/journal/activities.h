/* Reads a journal's records of threads and tasks, and finds the lane of each. Not thread-safe. */
#ifndef SP_JOURNAL_ACTIVITIES_H
#define SP_JOURNAL_ACTIVITIES_H

#include "runtime/journal/events.h"
#include "runtime/journal/snapshot.h"

/* The arrays go with the snapshot, and the activities belong to the pool `kept`. */
struct sp_activities {
    const struct sp_snapshot *snapshot;
    const struct sp_activity **of_lane;  /* for each lane of the snapshot; or NULL */
    const struct sp_activity **laneless; /* for each of its activities; NULL if it has a lane */
};

/* Fails for lack of memory. */
int sp_activities_read(struct sp_activities *activities, struct sp_snapshot *snapshot,
                       const struct sp_time_scale *scale, struct sp_pool *kept);

/* Gives the rank an empty lane for each thread and task that has none. */
void sp_activities_add_lanes(const struct sp_activities *activities, bool is_rank_process,
                             struct sp_rank *rank, struct sp_pool *kept);

/* `flags` are enum sp_lane_flags. */
enum sp_lane_kind sp_lane_kind_of(uint32_t flags, bool is_rank_process);

#endif
