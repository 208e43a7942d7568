#include "runtime/record/timeline.h"

#include <string.h>

#include "runtime/own_work.h"
#include "runtime/record/clock.h"
#include "runtime/record/saving.h"
#include "runtime/record/windows.h"

static void use_scratch(struct sp_timeline *timeline)
{
    if (timeline->lane)
        timeline->lane->flags |= SP_LANE_TIMELINE_STOPPED;
    timeline->window.block = NULL;
    timeline->words = timeline->room.scratch;
    timeline->capacity = timeline->room.scratch_words;
    timeline->position = 0;
    timeline->published_position = &timeline->scratch_position;
}

void sp_timeline_open(struct sp_timeline *timeline, struct sp_recording *recording,
                      struct sp_lane_block *lane, struct sp_timeline_room room)
{
    *timeline = (struct sp_timeline){.recording = recording, .lane = lane, .room = room};
    if (recording)
        timeline->window = sp_recording_take_window(recording, room.window_size);
    if (!timeline->window.block) {
        use_scratch(timeline);
        return;
    }
    timeline->lane_id = lane->id;
    timeline->words = timeline->window.block->words;
    timeline->capacity = timeline->window.words;
    timeline->published_position = &lane->position;
    lane->window = timeline->window.offset;
}

/* Moves to a larger window, while the recording has spent little on those. */
static bool grow(struct sp_timeline *timeline)
{
    enum { FACTOR = 4, BUDGET = 16 << 20 };
    struct sp_recording *recording = timeline->recording;
    size_t size = FACTOR * timeline->room.window_size;
    if (size > SP_MAX_BLOCK_SIZE || atomic_fetch_add(&recording->grown_window_bytes, size) >
                                        sp_recording_allowance(recording, BUDGET))
        return false;
    struct sp_window window = sp_recording_take_window(recording, size);
    if (!window.block)
        return false;
    memcpy(window.block->words, timeline->words, (uint32_t)timeline->position * sizeof(uint64_t));
    atomic_thread_fence(memory_order_release);
    timeline->lane->window = window.offset;
    timeline->window = window;
    timeline->words = window.block->words;
    timeline->capacity = window.words;
    timeline->room.window_size = size;
    return true;
}

/* A window that cannot be appended stays as it is, so a timeline has no holes, only an end. */
static void flush(struct sp_timeline *timeline)
{
    struct sp_window_block *window = timeline->window.block;
    uint32_t sequence = (uint32_t)(timeline->position >> 32);
    uint32_t used = (uint32_t)timeline->position;
    window->chunk =
        (struct sp_chunk){.lane = timeline->lane_id, .sequence = sequence, .words = used};
    uint64_t events = used - (SP_WIDE_WORDS - 1) * timeline->wide_events;
    if (sp_recording_spool(timeline->recording, window, events) < 0) {
        use_scratch(timeline);
        return;
    }
    timeline->wide_events = 0;
    timeline->position = (uint64_t)(sequence + 1) << 32;
    sp_timeline_publish(timeline);
    /* A reader must learn that the window starts over before it can see new words. */
    atomic_thread_fence(memory_order_release);
}

void sp_timeline_close(struct sp_timeline *timeline)
{
    /* A small window is not used again, so it can keep its events, and spare a child a file. */
    bool is_reused = timeline->window.block && timeline->window.words == SP_SPOOL_WORDS;
    if (is_reused && (uint32_t)timeline->position > 0)
        flush(timeline);
    if (is_reused && timeline->window.block) {
        timeline->lane->window = 0;
        sp_recording_return_window(timeline->recording, timeline->window);
    }
    use_scratch(timeline);
}

void sp_timeline_calibrate(struct sp_timeline *timeline, uint64_t now)
{
    if (!timeline->lane || (now - timeline->calibrated_at) >> SP_SHORT_TICK_BITS == 0)
        return;
    timeline->calibrated_at = now;
    sp_clock_mark(&timeline->lane->latest);
    if (timeline->recording->store.detour) {
        SP_OWN_WORK_SCOPE;
        sp_recording_tend(timeline->recording);
    }
}

void sp_timeline_store_wide(struct sp_timeline *timeline, uint32_t node, uint64_t end,
                            uint64_t duration)
{
    sp_timeline_calibrate(timeline, end);
    if ((uint32_t)timeline->position + SP_WIDE_WORDS > timeline->capacity) {
        if (timeline->window.block) {
            SP_OWN_WORK_SCOPE;
            if (!grow(timeline))
                flush(timeline);
        } else {
            timeline->position = 0;
        }
    }
    uint64_t *words = timeline->words + (uint32_t)timeline->position;
    words[0] = (uint64_t)node << 16 | SP_WIDE_EVENT;
    words[1] = end;
    words[2] = duration;
    timeline->wide_events++;
    timeline->position += SP_WIDE_WORDS;
    timeline->previous_end = end;
}
