#include "mpi/writer/collect/message_rows.h"

#include "mpi/writer/collect/rows.h"

struct lane_messages {
    const struct sp_numbered_rank *numbered;
    const struct sp_numbered_lane *lane;
    struct sp_sink *sink;
};

static int put_message(const struct sp_message *message, void *context)
{
    const struct lane_messages *messages = context;
    const struct sp_numbered_rank *numbered = messages->numbered;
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
    return sp_put_row(messages->sink, &row, sizeof row);
}

int sp_produce_messages(const struct sp_numbered_rank *numbered, struct sp_sink *sink,
                        struct sp_error *error)
{
    for (size_t i = 0; i < numbered->rank->lane_count; i++) {
        const struct sp_numbered_lane *lane = &numbered->lanes[i];
        struct lane_messages messages = {numbered, lane, sink};
        if (sp_messages_visit(lane->source, lane->message_count, put_message, &messages, error) < 0)
            return -1;
    }
    return 0;
}

static int put_mpi_stats(const struct sp_numbered_rank *numbered,
                         const struct sp_numbered_lane *lane, size_t index, struct sp_sink *sink)
{
    const struct sp_path *path = &lane->source->paths[index];
    if (!path->volumes && path->empty_polls == 0)
        return 0;
    struct sp_mpi_stats_row row = {.rank = numbered->rank->rank,
                                   .lane = lane->number,
                                   .path = lane->paths[index],
                                   .empty_polls = (int64_t)path->empty_polls};
    for (int kind = 0; path->volumes && kind < SP_MESSAGE_KINDS; kind++) {
        row.volumes[kind].messages = (int64_t)path->volumes[kind].messages;
        row.volumes[kind].bytes = (int64_t)path->volumes[kind].bytes;
    }
    return sp_put_row(sink, &row, sizeof row);
}

int sp_produce_mpi_stats(const struct sp_numbered_rank *numbered, struct sp_sink *sink,
                         struct sp_error *error)
{
    (void)error;
    for (size_t i = 0; i < numbered->rank->lane_count; i++)
        for (size_t index = 0; index < numbered->rank->lanes[i].path_count; index++)
            if (put_mpi_stats(numbered, &numbered->lanes[i], index, sink) < 0)
                return -1;
    return 0;
}

int sp_produce_matrix(const struct sp_numbered_rank *numbered, struct sp_sink *sink,
                      struct sp_error *error)
{
    (void)error;
    for (size_t i = 0; i < numbered->rank->peer_count; i++) {
        const struct sp_peer *peer = &numbered->rank->peers[i];
        struct sp_matrix_row row = {numbered->rank->rank, peer->rank, (int64_t)peer->sent.messages,
                                    (int64_t)peer->sent.bytes};
        if (sp_put_row(sink, &row, sizeof row) < 0)
            return -1;
    }
    return 0;
}

int sp_produce_sizes(const struct sp_numbered_rank *numbered, struct sp_sink *sink,
                     struct sp_error *error)
{
    (void)error;
    for (int class = 0; class < SP_SIZE_CLASSES; class ++) {
        uint64_t limit = UINT64_C(1) << class;
        struct sp_size_row row = {numbered->rank->rank, (int64_t)(limit / 2), (int64_t)(limit - 1),
                                  (int64_t)numbered->rank->sends_by_size[class]};
        if (row.messages > 0 && sp_put_row(sink, &row, sizeof row) < 0)
            return -1;
    }
    return 0;
}
