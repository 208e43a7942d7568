/* A rank's files, however damaged, load; and what loads is consistent and can be streamed. */
#include "runtime/journal/loading.h"

#include "runtime/journal/rank.h"
#include "runtime/journal/sites.h"
#include "runtime/journal/tables.h"
#include "tests/fuzz/run_folder.h"
#include "tests/fuzz/target.h"
#include <string.h>

static int check_message(const struct sp_message *message, void *context)
{
    const struct sp_rank_lane *lane = context;
    assert(message->path >= 0 && (size_t)message->path < lane->path_count);
    assert(message->end_path >= 0 && (size_t)message->end_path < lane->path_count);
    return 0;
}

struct event_check {
    const struct sp_rank_lane *lane;
    uint64_t total;
};

static int check_batch(const struct sp_event *events, size_t count, void *context)
{
    struct event_check *check = context;
    for (size_t i = 0; i < count; i++, check->total++)
        assert(events[i].path >= 0 && (size_t)events[i].path < check->lane->path_count);
    return 0;
}

static void check_events(const struct sp_rank_lane *lane)
{
    struct event_check check = {lane, 0};
    sp_events_visit(lane, lane->event_count, check_batch, &check, &(struct sp_error){0});
    assert(check.total == lane->event_count);
}

static bool is_index_or_none(int32_t index, size_t count)
{
    return index == -1 || (size_t)index < count;
}

static void check_stacks(const struct sp_rank *rank)
{
    for (size_t i = 0; i < rank->stack_frame_count; i++)
        assert(is_index_or_none(rank->stack_frames[i].parent, i) &&
               rank->stack_frames[i].code->file);
    for (size_t i = 0; i < rank->site_count; i++) {
        const struct sp_site *site = &rank->sites[i];
        assert(rank->lanes && (size_t)site->lane < rank->lane_count);
        assert(is_index_or_none(site->stack, rank->stack_frame_count));
        assert(site->path == -1 || ((size_t)site->path_lane < rank->lane_count &&
                                    (size_t)site->path < rank->lanes[site->path_lane].path_count));
    }
}

struct table_check {
    const struct sp_rank *rank;
    const struct sp_table_description *table;
    uint64_t rows, characters;
};

static int check_row(const union sp_cell *cells, void *context)
{
    struct table_check *check = context;
    const struct sp_rank *rank = check->rank;
    check->rows++;
    for (size_t i = 0; i < sp_table_width(check->table); i++) {
        union sp_cell cell = cells[i];
        int meaning = check->table->columns[i].meaning;
        if (meaning == SP_STRING || (meaning == SP_REGION && cell.string))
            check->characters += strlen(cell.string);
        assert(meaning != SP_CODE ||
               is_index_or_none((int32_t)cell.number, rank->stack_frame_count));
        assert(meaning != SP_SITE || (size_t)cell.number < rank->site_count);
        assert(meaning != SP_PATH || is_index_or_none(cell.path.lane, rank->lane_count));
        assert(meaning != SP_PATH || cell.path.node == -1 ||
               (rank->lanes && (size_t)cell.path.node < rank->lanes[cell.path.lane].path_count));
    }
    return 0;
}

static void check_tables(const struct sp_rank *rank)
{
    for (const struct sp_rank_table *table = rank->tables; table; table = table->next) {
        struct table_check check = {.rank = rank, .table = &table->description};
        int result =
            sp_table_visit(rank, check.table, UINT64_MAX, check_row, &check, &(struct sp_error){0});
        assert(result == 0 && check.rows == sp_table_row_count(rank, check.table));
    }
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
    check_stacks(rank);
    check_tables(rank);
    sp_rank_destroy(rank);
    return 0;
}
