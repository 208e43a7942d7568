/* A rank's files, however damaged, load; and what loads is consistent and can be streamed. */
#include "runtime/journal/rank.h"
#include "tests/fuzz/run_folder.h"
#include "tests/fuzz/target.h"

static int check_message(const struct sp_message *message, void *context)
{
    const struct sp_rank_lane *lane = context;
    assert(message->path >= 0 && (size_t)message->path < lane->path_count);
    assert(message->end_path >= 0 && (size_t)message->end_path < lane->path_count);
    return 0;
}

static void check_events(const struct sp_rank_lane *lane)
{
    enum { BATCH = 256 };
    struct sp_event rows[BATCH];
    struct sp_error error;
    struct sp_events *events = sp_events_open(lane, &error);
    uint64_t total = 0;
    for (ssize_t count; events && (count = sp_events_read(events, rows, BATCH, &error)) > 0;)
        for (ssize_t i = 0; i < count; i++, total++)
            assert(rows[i].path >= 0 && (size_t)rows[i].path < lane->path_count);
    assert(total == lane->event_count);
    sp_events_close(events);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct sp_error error;
    struct sp_rank *rank = sp_rank_load(unpack_run(data, size), 0, SP_RANK_WITH_EVENTS, &error);
    assert(rank);
    for (struct sp_rank_lane *lane = rank->lanes; lane && lane < rank->lanes + rank->lane_count;
         lane++) {
        for (size_t i = 0; i < lane->path_count; i++)
            assert(lane->paths[i].parent < (int32_t)i && lane->paths[i].region->name);
        check_events(lane);
        int result = sp_messages_visit(lane, lane->message_count, check_message, lane, &error);
        assert(result == 0);
    }
    sp_rank_destroy(rank);
    return 0;
}
