/* The rows of the tables on MPI's messages. */
#include "mpi/writer/collect/rows.h"

static int put_message(const struct sp_message *message, void *context)
{
    const struct sp_lane_sink *messages = context;
    const struct sp_numbered_rank *numbered = messages->sink->numbered;
    const struct sp_numbered_lane *lane = messages->lane;
    struct sp_message_row row = {
        .rank = numbered->rank->rank,
        .lane = lane->number,
        .path = lane->paths[message->path],
        .end_path = lane->paths[message->end_path],
        .kind = message->kind,
        .peer = message->peer,
        .tag = message->tag,
        .communicator =
            message->communicator < 0 ? -1 : numbered->communicators[message->communicator],
        .bytes = message->bytes,
        .posted_ns = message->posted_ns - numbered->origin_ns,
        .start_ns = message->start_ns - numbered->origin_ns,
        .end_ns = message->end_ns - numbered->origin_ns,
    };
    return sp_put_row(messages->sink, &row);
}

void sp_produce_messages(struct sp_sink *sink)
{
    for (size_t i = 0; i < sink->numbered->rank->lane_count && !sink->has_failed; i++) {
        const struct sp_numbered_lane *lane = &sink->numbered->lanes[i];
        sink->has_failed = sp_messages_visit(lane->source, lane->message_count, put_message,
                                             &(struct sp_lane_sink){sink, lane}, sink->error) < 0;
    }
}

static void put_mpi_stats(const struct sp_numbered_rank *numbered,
                          const struct sp_numbered_lane *lane, size_t index, struct sp_sink *sink)
{
    const struct sp_path *path = &lane->source->paths[index];
    if (!path->volumes && path->empty_polls == 0)
        return;
    struct sp_mpi_stats_row row = {.rank = numbered->rank->rank,
                                   .lane = lane->number,
                                   .path = lane->paths[index],
                                   .empty_polls = (int64_t)path->empty_polls};
    for (int kind = 0; path->volumes && kind < SP_MESSAGE_KINDS; kind++) {
        row.volumes[kind].messages = (int64_t)path->volumes[kind].messages;
        row.volumes[kind].bytes = (int64_t)path->volumes[kind].bytes;
    }
    sp_put_row(sink, &row);
}

void sp_produce_mpi_stats(struct sp_sink *sink)
{
    const struct sp_numbered_rank *numbered = sink->numbered;
    for (size_t i = 0; i < numbered->rank->lane_count; i++)
        for (size_t index = 0; index < numbered->rank->lanes[i].path_count; index++)
            put_mpi_stats(numbered, &numbered->lanes[i], index, sink);
}

void sp_produce_matrix(struct sp_sink *sink)
{
    const struct sp_numbered_rank *numbered = sink->numbered;
    for (size_t i = 0; i < numbered->rank->peer_count; i++) {
        const struct sp_peer *peer = &numbered->rank->peers[i];
        struct sp_matrix_row row = {numbered->rank->rank, peer->rank, (int64_t)peer->sent.messages,
                                    (int64_t)peer->sent.bytes};
        sp_put_row(sink, &row);
    }
}

void sp_produce_sizes(struct sp_sink *sink)
{
    const struct sp_numbered_rank *numbered = sink->numbered;
    for (int class = 0; class < SP_SIZE_CLASSES; class ++) {
        uint64_t limit = UINT64_C(1) << class;
        struct sp_size_row row = {numbered->rank->rank, (int64_t)(limit / 2), (int64_t)(limit - 1),
                                  (int64_t)numbered->rank->sends_by_size[class]};
        if (row.messages > 0)
            sp_put_row(sink, &row);
    }
}
