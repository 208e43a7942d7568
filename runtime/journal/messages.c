#include "runtime/journal/messages.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/base/compiler.h"

struct cursor {
    const uint8_t *next, *limit;
    uint64_t end; /* of the previous message */
    bool is_short;
};

static struct cursor cursor_at(const void *bytes, size_t size)
{
    return (struct cursor){bytes, size ? (const uint8_t *)bytes + size : bytes, 0, false};
}

/* A chunk is padded with zeros. */
static bool has_more(const struct cursor *cursor)
{
    return cursor->next < cursor->limit && *cursor->next != 0;
}

static SP_INLINE uint64_t take(struct cursor *cursor)
{
    if (SP_LIKELY(cursor->next < cursor->limit && *cursor->next < 0x80))
        return *cursor->next++;
    uint64_t number = 0;
    for (int shift = 0; shift < 64 && cursor->next < cursor->limit; shift += 7) {
        uint8_t byte = *cursor->next++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    cursor->is_short = true;
    return 0;
}

/* Returns false if the bytes make no sense. */
static SP_INLINE bool decode(const struct sp_message_log *log, struct cursor *cursor,
                             struct sp_message *message)
{
    uint64_t head = take(cursor);
    uint64_t kind = (head & ~(uint64_t)SP_MESSAGE_WAS_POSTED) - 1;
    uint64_t end_node = take(cursor);
    message->peer = (int32_t)(take(cursor) - 1);
    message->tag = (int32_t)(take(cursor) - 1);
    uint64_t communicator = take(cursor);
    message->bytes = (int64_t)take(cursor);
    cursor->end += take(cursor);
    uint64_t start = cursor->end - take(cursor);
    uint64_t node = head & SP_MESSAGE_WAS_POSTED ? take(cursor) : end_node;
    uint64_t posted = head & SP_MESSAGE_WAS_POSTED ? start - take(cursor) : start;
    message->kind = (int32_t)kind;
    message->path = (int32_t)node;
    message->end_path = (int32_t)end_node;
    message->communicator =
        communicator ? (int32_t)(log->first_communicator + communicator - 1) : -1;
    message->posted_ns = sp_scale_instant(&log->scale, posted);
    message->start_ns = sp_scale_instant(&log->scale, start);
    message->end_ns = sp_scale_instant(&log->scale, cursor->end);
    return !cursor->is_short && kind < SP_MESSAGE_KINDS && node < log->node_count &&
           end_node < log->node_count && communicator <= log->communicator_count &&
           message->peer >= -1 && message->peer < SP_MAX_RANKS && message->bytes >= 0;
}

/* Returns false, and takes nothing, if a message comes next. */
static inline bool take_revocation(struct cursor *cursor, uint64_t *position)
{
    if (SP_LIKELY(*cursor->next != SP_MESSAGE_REVOKED))
        return false;
    cursor->next++;
    *position = take(cursor);
    return true;
}

static void count_messages(struct sp_message_log *log, struct cursor cursor, struct sp_pool *kept)
{
    struct sp_message message;
    uint64_t position;
    while (has_more(&cursor) && !log->is_broken) {
        if (!take_revocation(&cursor, &position)) {
            log->is_broken = !decode(log, &cursor, &message);
            log->message_count += !log->is_broken;
        } else if (!(log->is_broken = cursor.is_short || log->message_count == 0)) {
            SP_POOL_APPEND(kept, log->revoked, log->revoked_count, position);
            log->message_count--;
        }
    }
}

static int by_position(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a;
    uint64_t second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

void sp_message_log_add_chunk(struct sp_message_log *log, const struct sp_snapshot_lane *source,
                              const struct sp_window_block *chunk, uint64_t offset,
                              struct sp_pool *kept)
{
    if (log->is_broken || chunk->chunk.sequence != log->chunks.count ||
        chunk->chunk.sequence >= source->block->message_position >> 32)
        return;
    sp_pool_append(kept, &log->chunks.offsets, &log->chunks.count, &offset, sizeof offset);
    count_messages(log, cursor_at(chunk->words, chunk->chunk.words * sizeof *chunk->words), kept);
}

bool sp_message_log_add_window(struct sp_message_log *log, const struct sp_snapshot_lane *source,
                               struct sp_pool *kept)
{
    uint64_t position = source->block->message_position;
    size_t size = (uint32_t)position;
    log->is_broken |= log->chunks.count < position >> 32;
    if (!log->is_broken && source->message_window && size > 0 &&
        (log->window = sp_pool_allocate(kept, (size + 7) / 8, 8))) {
        log->window_words = (size + 7) / 8;
        count_messages(log, cursor_at(memcpy(log->window, source->message_window, size), size),
                       kept);
    }
    if (log->revoked_count > 0)
        qsort(log->revoked, log->revoked_count, sizeof *log->revoked, by_position);
    return !log->is_broken;
}

static void add_volume(struct sp_volume *sum, struct sp_volume more)
{
    sum->messages += more.messages;
    sum->bytes += more.bytes;
}

void sp_tallies_add(const struct sp_snapshot_lane *source, struct sp_rank_lane *lane,
                    struct sp_rank *rank, struct sp_pool *kept)
{
    uint64_t messages = 0;
    for (size_t i = 0; i < source->tally_count; i++) {
        const struct sp_tally *tally = source->tallies[i];
        struct sp_volume volume = {tally->messages, tally->bytes};
        if (tally->kind < SP_MESSAGE_KINDS && tally->number < lane->path_count) {
            struct sp_path *path = &lane->paths[tally->number];
            if (path->volumes ||
                (path->volumes = sp_pool_allocate(kept, SP_MESSAGE_KINDS, sizeof volume)))
                add_volume(&path->volumes[tally->kind], volume);
            messages += volume.messages;
        } else if (tally->kind == SP_TALLY_SIZE && tally->number < SP_SIZE_CLASSES) {
            rank->sends_by_size[tally->number] += volume.messages;
        } else if (tally->kind == SP_TALLY_PEER && tally->number < SP_MAX_RANKS) {
            struct sp_peer peer = {(int32_t)tally->number, volume};
            sp_pool_append(kept, &rank->peers, &rank->peer_count, &peer, sizeof peer);
        }
    }
    lane->message_count = lane->messages ? lane->messages->message_count : 0;
    if (lane->messages && messages > lane->message_count)
        rank->dropped_messages += messages - lane->message_count;
}

static int by_rank(const void *a, const void *b)
{
    return ((const struct sp_peer *)a)->rank - ((const struct sp_peer *)b)->rank;
}

void sp_tallies_finish(struct sp_rank *rank)
{
    if (rank->peer_count == 0)
        return;
    qsort(rank->peers, rank->peer_count, sizeof *rank->peers, by_rank);
    struct sp_peer *last = rank->peers;
    for (size_t i = 1; i < rank->peer_count; i++) {
        if (rank->peers[i].rank == last->rank)
            add_volume(&last->sent, rank->peers[i].sent);
        else
            *++last = rank->peers[i];
    }
    rank->peer_count = (size_t)(last - rank->peers) + 1;
}

struct visit {
    const struct sp_message_log *log;
    uint64_t left;
    sp_message_visitor *visitor;
    void *context;
    uint64_t sequence; /* of the next chunk */
};

static bool is_revoked(const struct sp_message_log *log, uint64_t position)
{
    return log->revoked_count > 0 &&
           bsearch(&position, log->revoked, log->revoked_count, sizeof position, by_position);
}

static int visit_words(const uint64_t *words, size_t count, void *context)
{
    struct visit *visit = context;
    struct cursor cursor = cursor_at(words, count * sizeof *words);
    uint64_t sequence = visit->sequence++;
    struct sp_message message;
    for (const uint8_t *first = cursor.next; visit->left > 0 && has_more(&cursor);) {
        uint64_t position = sequence << 32 | (uint64_t)(cursor.next - first);
        if (take_revocation(&cursor, &position))
            continue;
        if (!decode(visit->log, &cursor, &message))
            break;
        if (is_revoked(visit->log, position))
            continue;
        visit->left--;
        if (visit->visitor(&message, visit->context) < 0)
            return -1;
    }
    return visit->left == 0;
}

int sp_messages_visit(const struct sp_rank_lane *lane, uint64_t count, sp_message_visitor *visitor,
                      void *context, struct sp_error *error)
{
    const struct sp_message_log *log = lane->messages;
    struct visit visit = {log, count, visitor, context, 0};
    return count == 0 ? 0
                      : sp_chunks_visit(&log->chunks, log->window, log->window_words, visit_words,
                                        &visit, error);
}
