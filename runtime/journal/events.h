/* Reads a lane's events back: its chunks in the events file, its window, and the calls that are
 * closed for it at the end. events.c also defines sp_events_visit() of rank.h. Not
 * thread-safe. */
#ifndef SP_JOURNAL_EVENTS_H
#define SP_JOURNAL_EVENTS_H

#include <stdbool.h>
#include <stdint.h>

#include "runtime/journal/format.h"
#include "runtime/journal/pool.h"
#include "runtime/journal/rank.h"

/* Turns a journal's ticks into nanoseconds. */
struct sp_time_scale {
    uint64_t origin_ticks;
    int64_t origin_ns;
    double ns_per_tick;
};

/* Ticks from a damaged journal must not overflow. */
static inline int64_t sp_scale_span(const struct sp_time_scale *scale, int64_t ticks)
{
    double ns = (double)ticks * scale->ns_per_tick;
    return ns > -0x1p60 && ns < 0x1p60 ? (int64_t)ns : 0;
}

static inline int64_t sp_scale_instant(const struct sp_time_scale *scale, uint64_t ticks)
{
    return scale->origin_ns + sp_scale_span(scale, (int64_t)(ticks - scale->origin_ticks));
}

/* The chunks of one lane's events or messages, or of one log. */
struct sp_chunks {
    const char *file;
    uint64_t *offsets;
    size_t count;
};

/* All of it belongs to a pool. */
struct sp_lane_timeline {
    struct sp_time_scale scale;
    uint32_t node_count;
    struct sp_chunks chunks;
    uint64_t *window;
    size_t window_words;
    struct sp_event *closings;
    size_t closing_count;
};

/* Decodes the event at words[*at] and moves on. `*end` carries the previous event's end. Returns
 * false if the words run out or make no sense. */
static inline bool sp_event_decode(const struct sp_lane_timeline *timeline, const uint64_t *words,
                                   size_t count, size_t *at, uint64_t *end, struct sp_event *event)
{
    uint64_t word = words[*at];
    uint64_t node = word & SP_WIDE_EVENT;
    uint64_t duration;
    if (node != SP_WIDE_EVENT) {
        *end += word >> 40;
        duration = word >> 16 & ((1 << SP_SHORT_TICK_BITS) - 1);
        *at += 1;
    } else if (count - *at >= SP_WIDE_WORDS) {
        node = word >> 16;
        *end = words[*at + 1];
        duration = words[*at + 2];
        *at += SP_WIDE_WORDS;
    } else {
        return false;
    }
    /* Both ends are converted, so that calls nest in nanoseconds as they did in ticks. */
    int64_t start_ns = sp_scale_instant(&timeline->scale, *end - duration);
    int64_t duration_ns = sp_scale_instant(&timeline->scale, *end) - start_ns;
    *event = (struct sp_event){start_ns, duration_ns, (int32_t)node};
    return node < timeline->node_count && duration_ns >= 0;
}

/* Reads and checks the chunk at `offset` into the window's `chunk` and `words`. */
int sp_chunk_read(int fd, uint64_t offset, struct sp_window_block *window);

/* Returns 1 once it has had all that it wants, 0 for more, or -1 for a failure of its own. */
typedef int sp_words_visitor(const uint64_t *words, size_t count, void *context);

/* Visits each chunk, and then the words of the window. Fails if the visitor wants even more. */
int sp_chunks_visit(const struct sp_chunks *chunks, const uint64_t *window, size_t window_words,
                    sp_words_visitor *visitor, void *context, struct sp_error *error);

#endif
