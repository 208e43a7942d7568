#include "mpi/writer/collect/layout.h"

#include <string.h>

#include "mpi/writer/collect/stack_names.h"
#include "runtime/journal/tables.h"

/* Lanes are counted along with the rows of the tables. */
enum { LANES = SP_MAX_TABLES, COUNTED };

static uint64_t take_from(uint64_t *left, uint64_t wanted)
{
    uint64_t taken = wanted < *left ? wanted : *left;
    *left -= taken;
    return taken;
}

/* All that the rank has, before its timeline is cut. A timeline is too long to produce twice. */
static int64_t count_rows(const struct sp_numbered_rank *numbered, const struct sp_table *table,
                          int id)
{
    const struct sp_rank *rank = numbered->rank;
    struct sp_sink counter = {.table = table, .numbered = numbered};
    if (table->description)
        return (int64_t)sp_table_row_count(rank, table->description);
    for (size_t i = 0; table->is_timeline && i < rank->lane_count; i++)
        counter.row_count += (int64_t)(id == SP_TABLE_EVENTS ? rank->lanes[i].event_count
                                                             : rank->lanes[i].message_count);
    if (table->produce && !table->is_timeline)
        table->produce(&counter);
    return counter.row_count;
}

/* The tables of the timeline lose the same share, so that they end at about the same time. */
static void cut_timeline(struct sp_numbered_rank *numbered, const struct sp_file_tables *tables,
                         uint64_t room)
{
    uint64_t size = 0;
    for (int id = 0; id < tables->count; id++)
        if (tables->each[id].is_timeline)
            size += (uint64_t)numbered->rows[id].count * tables->each[id].row_size;
    if (size <= room)
        return;
    double share = (double)room / (double)size;
    for (int id = SP_TABLE_EVENTS + 1; id < tables->count; id++) {
        if (tables->each[id].is_timeline) {
            numbered->rows[id].count = (int64_t)((double)numbered->rows[id].count * share);
            take_from(&room, (uint64_t)numbered->rows[id].count * tables->each[id].row_size);
        }
    }
    if ((uint64_t)numbered->rows[SP_TABLE_EVENTS].count > room / SP_FILE_EVENT_SIZE)
        numbered->rows[SP_TABLE_EVENTS].count = (int64_t)(room / SP_FILE_EVENT_SIZE);
}

static void count_rank(struct sp_numbered_rank *numbered, const struct sp_file_tables *tables,
                       uint64_t max_events, int64_t counts[COUNTED])
{
    const struct sp_rank *rank = numbered->rank;
    for (int id = 0; id < tables->count; id++)
        if (tables->each[id].is_timeline)
            numbered->rows[id].count = count_rows(numbered, &tables->each[id], id);
    cut_timeline(numbered, tables, max_events * SP_FILE_EVENT_SIZE);
    uint64_t events = (uint64_t)numbered->rows[SP_TABLE_EVENTS].count;
    uint64_t messages = (uint64_t)numbered->rows[SP_TABLE_MESSAGES].count;
    for (size_t i = 0; i < rank->lane_count; i++) {
        numbered->lanes[i].events.count = (int64_t)take_from(&events, rank->lanes[i].event_count);
        numbered->lanes[i].message_count = take_from(&messages, rank->lanes[i].message_count);
    }
    /* These come last, since annotations end where the events do. */
    for (int id = 0; id < tables->count; id++) {
        if (!tables->each[id].is_timeline)
            numbered->rows[id].count = count_rows(numbered, &tables->each[id], id);
        counts[id] += numbered->rows[id].count;
    }
    counts[LANES] += (int64_t)rank->lane_count;
}

static void place_rank(struct sp_numbered_rank *numbered, int64_t next[COUNTED])
{
    int64_t next_event = next[SP_TABLE_EVENTS];
    for (size_t i = 0; i < numbered->rank->lane_count; i++) {
        numbered->lanes[i].number = (int32_t)next[LANES]++;
        numbered->lanes[i].events.first = next_event;
        next_event += numbered->lanes[i].events.count;
    }
    sp_place_sites(numbered);
    for (int table = 0; table < SP_MAX_TABLES; table++) {
        numbered->rows[table].first = next[table];
        next[table] += numbered->rows[table].count;
    }
}

void sp_share_lay_out(struct sp_share *share, struct sp_team *team, uint64_t max_events)
{
    int64_t counts[COUNTED] = {0};
    int64_t next[COUNTED];
    for (size_t i = 0; i < share->rank_count; i++)
        count_rank(&share->ranks[i], share->tables, max_events, counts);
    memcpy(next, counts, sizeof next);
    sp_team_offsets(team, next, COUNTED);
    for (int table = 0; table < SP_MAX_TABLES; table++) {
        share->rows[table] = (struct sp_span){next[table], counts[table]};
        share->total_rows[table] = counts[table];
    }
    sp_team_combine(team, SP_TEAM_SUM, share->total_rows, SP_MAX_TABLES);
    for (size_t i = 0; i < share->rank_count; i++)
        place_rank(&share->ranks[i], next);
}

void sp_share_forget_timeline(struct sp_share *share)
{
    for (size_t i = 0; i < share->rank_count; i++) {
        struct sp_rank *rank = share->ranks[i].rank;
        rank->dropped_events = rank->dropped_messages = 0;
        for (struct sp_rank_table *table = rank->tables; table; table = table->next)
            if (table->description.kind != SP_TOTALS)
                table->row_count = 0;
        for (size_t lane = 0; lane < rank->lane_count; lane++)
            rank->lanes[lane].event_count = rank->lanes[lane].message_count = 0;
    }
}
