/* The lanes of tasks. tasks.c also defines the sp_task functions of runtime/concurrency.h. */
#ifndef SP_RECORD_TASKS_H
#define SP_RECORD_TASKS_H

#include "runtime/concurrency.h"
#include "runtime/record/channels.h"

/* Of one recording. Later tasks share lanes, as those that are not measured do. */
enum { SP_MAX_TRACKED_TASKS = 10000 };

/* The lane that the calling thread's calls go to: its current task's, or else `host`, its own. */
struct sp_lane *sp_tasks_lane(const struct sp_channel *channel, struct sp_lane *host);

/* Likewise, but makes nothing, and is safe in a signal handler unless the channels are locked. */
const struct sp_lane *sp_tasks_current_lane(int slot, const struct sp_lane *host);

#endif
