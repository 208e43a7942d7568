#include "runtime/journal/events.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/base/files.h"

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

int sp_chunks_visit(const struct sp_chunks *chunks, const uint64_t *window, size_t window_words,
                    sp_words_visitor *visitor, void *context, struct sp_error *error)
{
    struct sp_window_block *buffer = chunks->count > 0 ? malloc(sizeof *buffer) : NULL;
    int fd = buffer ? open(chunks->file, O_RDONLY | O_NOFOLLOW | O_CLOEXEC) : -1;
    int result = 0;
    for (size_t i = 0; result == 0 && i < chunks->count; i++)
        result = fd < 0 || sp_chunk_read(fd, chunks->offsets[i], buffer) < 0
                     ? sp_fail(error, "cannot read %s: %m", chunks->file)
                     : visitor(buffer->words, buffer->chunk.words, context);
    if (fd >= 0)
        close(fd);
    free(buffer);
    if (result == 0)
        result = visitor(window, window_words, context);
    if (result == 0)
        return sp_fail(error, "%s changed while it was read", chunks->file);
    return result < 0 ? -1 : 0;
}

struct visit {
    const struct sp_lane_timeline *timeline;
    uint64_t left;
    sp_events_visitor *visitor;
    void *context;
    struct sp_event *batch; /* with room for a window's */
};

static int decode_words(const uint64_t *words, size_t word_count, void *context)
{
    struct visit *visit = context;
    /* Copies, which the compiler knows that storing an event does not change. */
    const struct sp_lane_timeline timeline = *visit->timeline;
    struct sp_event *batch = visit->batch;
    uint64_t left = visit->left;
    uint64_t end = 0;
    size_t count = 0;
    for (size_t at = 0; count < left && at < word_count &&
                        sp_event_decode(&timeline, words, word_count, &at, &end, &batch[count]);)
        count++;
    visit->left -= count;
    return visit->visitor(batch, count, visit->context) < 0 ? -1 : visit->left == 0;
}

int sp_events_visit(const struct sp_rank_lane *lane, uint64_t count, sp_events_visitor *visitor,
                    void *context, struct sp_error *error)
{
    if (count == 0)
        return 0;
    const struct sp_lane_timeline *timeline = lane->timeline;
    uint64_t recorded = lane->event_count - timeline->closing_count;
    struct visit visit = {timeline, count < recorded ? count : recorded, visitor, context,
                          malloc(SP_WINDOW_WORDS * sizeof(struct sp_event))};
    int result = visit.batch ? sp_chunks_visit(&timeline->chunks, timeline->window,
                                               timeline->window_words, decode_words, &visit, error)
                             : sp_fail(error, "out of memory");
    free(visit.batch);
    return result >= 0 && count > recorded ? visitor(timeline->closings, count - recorded, context)
                                           : result;
}
