#include "runtime/journal/events.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/base/files.h"

struct sp_events {
    const struct sp_lane_timeline *timeline;
    uint64_t left; /* events */
    int fd;
    size_t next_chunk; /* the one after the last is the window */
    size_t next_closing;
    const uint64_t *words;
    size_t word_count, at;
    uint64_t end;
    struct sp_window_block buffer;
};

int sp_chunk_read(int fd, uint64_t offset, struct sp_window_block *window)
{
    struct sp_chunk *chunk = &window->chunk;
    if (sp_read_at(fd, chunk, sizeof *chunk, (off_t)offset) < 0 ||
        (chunk->words <= SP_WINDOW_WORDS &&
         sp_read_at(fd, window->words, chunk->words * sizeof *window->words,
                    (off_t)(offset + sizeof *chunk)) < 0))
        return -1;
    if (chunk->words <= SP_WINDOW_WORDS &&
        chunk->checksum == sp_chunk_checksum(chunk, window->words))
        return 0;
    errno = EBADMSG;
    return -1;
}

struct sp_events *sp_events_open(const struct sp_rank_lane *lane, struct sp_error *error)
{
    struct sp_events *events = malloc(sizeof *events);
    if (!events) {
        sp_fail(error, "out of memory");
        return NULL;
    }
    events->timeline = lane->timeline;
    events->left = lane->event_count;
    events->fd = -1;
    events->next_chunk = events->next_closing = events->word_count = events->at = 0;
    if (events->left > 0 && lane->timeline->chunk_count > 0 &&
        (events->fd = open(lane->timeline->file, O_RDONLY | O_NOFOLLOW | O_CLOEXEC)) < 0) {
        sp_fail(error, "cannot read %s: %m", lane->timeline->file);
        free(events);
        return NULL;
    }
    return events;
}

static int load_words(struct sp_events *events)
{
    const struct sp_lane_timeline *timeline = events->timeline;
    size_t chunk = events->next_chunk++;
    events->at = 0;
    events->end = 0;
    if (chunk == timeline->chunk_count) {
        events->words = timeline->window;
        events->word_count = timeline->window_words;
        return 0;
    }
    if (sp_chunk_read(events->fd, timeline->chunks[chunk], &events->buffer) < 0)
        return -1;
    events->words = events->buffer.words;
    events->word_count = events->buffer.chunk.words;
    return 0;
}

static ssize_t decode_words(struct sp_events *events, struct sp_event *rows, size_t capacity)
{
    /* Copies, which the compiler knows that storing a row does not change. */
    const struct sp_lane_timeline timeline = *events->timeline;
    const uint64_t *words = events->words;
    size_t word_count = events->word_count;
    size_t at = events->at;
    uint64_t end = events->end;
    size_t count = 0;
    errno = EBADMSG;
    for (; count < capacity && at < word_count; count++)
        if (!sp_event_decode(&timeline, words, word_count, &at, &end, &rows[count]))
            return -1;
    events->at = at;
    events->end = end;
    return (ssize_t)count;
}

/* Returns how many rows one step gave, which may be none, or -1. */
static ssize_t read_some(struct sp_events *events, struct sp_event *rows, size_t capacity)
{
    const struct sp_lane_timeline *timeline = events->timeline;
    if (events->at < events->word_count)
        return decode_words(events, rows, capacity);
    if (events->next_chunk <= timeline->chunk_count)
        return load_words(events);
    errno = ENODATA;
    if (events->next_closing == timeline->closing_count)
        return -1;
    rows[0] = timeline->closings[events->next_closing++];
    return 1;
}

ssize_t sp_events_read(struct sp_events *events, struct sp_event *rows, size_t capacity,
                       struct sp_error *error)
{
    size_t wanted = capacity < events->left ? capacity : events->left;
    for (size_t done = 0; done < wanted;) {
        ssize_t count = read_some(events, rows + done, wanted - done);
        if (count < 0)
            return sp_fail(error, "%s changed while it was read: %m", events->timeline->file);
        done += (size_t)count;
    }
    events->left -= wanted;
    return (ssize_t)wanted;
}

void sp_events_close(struct sp_events *events)
{
    if (events && events->fd >= 0)
        close(events->fd);
    free(events);
}
