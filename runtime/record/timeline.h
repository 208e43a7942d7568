/* A lane's events: a fixed window in the journal, appended to the events file when it is full.
 * Belongs to the lane's thread. */
#ifndef SP_RECORD_TIMELINE_H
#define SP_RECORD_TIMELINE_H

#include <stdatomic.h>
#include <stdint.h>

#include "runtime/base/compiler.h"
#include "runtime/record/recording.h"

/* How much a timeline starts with. Tasks are many, so theirs are small and grow as they fill. */
struct sp_timeline_room {
    size_t window_size; /* bytes */
    uint64_t *scratch;
    uint32_t scratch_words;
};

/* Without a timeline, events go round a scratch window that nobody reads, which spares the
 * recorder a branch. */
struct sp_timeline {
    uint64_t *words;
    uint64_t position; /* as in struct sp_lane_block */
    _Atomic uint64_t *published_position;
    uint64_t previous_end;
    uint32_t capacity; /* words */

    uint32_t wide_events; /* in the window */
    uint32_t lane_id;
    uint64_t calibrated_at;
    struct sp_recording *recording;
    struct sp_lane_block *lane;
    struct sp_window window;
    _Atomic uint64_t scratch_position;
    struct sp_timeline_room room;
};

/* `recording` and `lane` may both be NULL, for a timeline that keeps nothing. */
void sp_timeline_open(struct sp_timeline *timeline, struct sp_recording *recording,
                      struct sp_lane_block *lane, struct sp_timeline_room room);

/* Appends what a whole window holds, and gives the window back. */
void sp_timeline_close(struct sp_timeline *timeline);

/* Gives the journal a recent point on both clocks, if it has none. */
void sp_timeline_calibrate(struct sp_timeline *timeline, uint64_t now);

/* Stores an event in the window if it fits in one word and there is room. Readers do not see it
 * before sp_timeline_publish(). */
static inline bool sp_timeline_try_store(struct sp_timeline *timeline, uint32_t node, uint64_t end,
                                         uint64_t duration)
{
    uint64_t gap = end - timeline->previous_end;
    uint64_t position = timeline->position;
    if (SP_UNLIKELY((gap | duration) >> SP_SHORT_TICK_BITS || node >= SP_WIDE_EVENT ||
                    (uint32_t)position >= timeline->capacity))
        return false;
    timeline->previous_end = end;
    timeline->words[(uint32_t)position] = (gap << SP_SHORT_TICK_BITS | duration) << 16 | node;
    timeline->position = position + 1;
    return true;
}

/* Stores any event, making room if need be. Keeps errno. */
void sp_timeline_store_wide(struct sp_timeline *timeline, uint32_t node, uint64_t end,
                            uint64_t duration);

static inline void sp_timeline_publish(struct sp_timeline *timeline)
{
    atomic_store_explicit(timeline->published_position, timeline->position, memory_order_release);
}

#endif
