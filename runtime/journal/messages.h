/* Reads a journal's messages back: its tallies, and each lane's log in the events file and in its
 * window. messages.c also defines sp_messages_visit() of rank.h. Not thread-safe. */
#ifndef SP_JOURNAL_MESSAGES_H
#define SP_JOURNAL_MESSAGES_H

#include "runtime/journal/events.h"
#include "runtime/journal/snapshot.h"

/* All of it belongs to a pool. */
struct sp_message_log {
    struct sp_time_scale scale;
    uint32_t node_count;
    size_t first_communicator, communicator_count; /* the journal's, among the rank's */
    struct sp_chunks chunks;
    uint64_t *window; /* padded with zeros, as a chunk is */
    size_t window_words;
    uint64_t *revoked; /* the positions of cancelled sends; in order once the window is added */
    size_t revoked_count;
    uint64_t message_count; /* without those */
    bool is_broken;         /* messages are missing, so no later one is used */
};

/* Takes the lane's next chunk, and ignores any other. */
void sp_message_log_add_chunk(struct sp_message_log *log, const struct sp_snapshot_lane *source,
                              const struct sp_window_block *chunk, uint64_t offset,
                              struct sp_pool *kept);

/* Follows the chunks. Returns false if some of the log is lost. */
bool sp_message_log_add_window(struct sp_message_log *log, const struct sp_snapshot_lane *source,
                               struct sp_pool *kept);

/* Adds the tallies to the lane's paths and to the rank. `lane->messages` is complete, or NULL. */
void sp_tallies_add(const struct sp_snapshot_lane *source, struct sp_rank_lane *lane,
                    struct sp_rank *rank, struct sp_pool *kept);

/* After the last lane: leaves each of the rank's peers once, in order. */
void sp_tallies_finish(struct sp_rank *rank);

#endif
