#include "mpi/writer/collect/layout.h"

#include <string.h>

#include "mpi/writer/collect/gpu_rows.h"
#include "mpi/writer/collect/stack_names.h"

/* Lanes are counted along with the rows of the shared tables. */
enum { LANES = SP_SHARED_TABLES, COUNTED };

static uint64_t take_from(uint64_t *left, uint64_t wanted)
{
    uint64_t taken = wanted < *left ? wanted : *left;
    *left -= taken;
    return taken;
}

/* Events, messages and GPU times lose the same share, so that they end at about the same time. */
static void cut_timeline(struct sp_part *part, uint64_t max_events)
{
    const struct sp_rank *rank = part->rank;
    uint64_t events = 0;
    uint64_t messages = 0;
    for (size_t i = 0; i < rank->lane_count; i++) {
        events += rank->lanes[i].event_count;
        messages += rank->lanes[i].message_count;
    }
    uint64_t room = max_events * SP_FILE_EVENT_SIZE;
    uint64_t gpu_times = sp_count_gpu_times(rank);
    uint64_t size = events * SP_FILE_EVENT_SIZE + messages * SP_FILE_MESSAGE_SIZE +
                    gpu_times * SP_FILE_GPU_TIME_SIZE;
    if (size > room) {
        messages = (uint64_t)((double)messages * ((double)room / (double)size));
        gpu_times = (uint64_t)((double)gpu_times * ((double)room / (double)size));
        events = (room - messages * SP_FILE_MESSAGE_SIZE - gpu_times * SP_FILE_GPU_TIME_SIZE) /
                 SP_FILE_EVENT_SIZE;
    }
    part->gpu_time_count = gpu_times;
    for (size_t i = 0; i < rank->lane_count; i++) {
        part->lanes[i].events.count = (int64_t)take_from(&events, rank->lanes[i].event_count);
        part->lanes[i].message_count = take_from(&messages, rank->lanes[i].message_count);
    }
}

struct counting_sink {
    struct sp_sink sink;
    int64_t count;
    char row[256]; /* larger than any table's */
};

static void *claim_to_count(struct sp_sink *sink, size_t *count)
{
    struct counting_sink *counter = (struct counting_sink *)sink;
    *count = 1;
    counter->count++;
    return counter->row;
}

static int64_t count_rows(const struct sp_part *part, enum sp_table_id table)
{
    struct counting_sink counter = {.sink = {claim_to_count}};
    struct sp_error unused;
    if (table == SP_TABLE_GPU_EVENTS)
        return (int64_t)part->gpu_time_count;
    if (sp_table_is_timeline(table)) /* too many to read twice */
        for (const struct sp_part_lane *lane = part->lanes;
             lane < part->lanes + part->rank->lane_count; lane++)
            counter.count +=
                table == SP_TABLE_EVENTS ? lane->events.count : (int64_t)lane->message_count;
    else
        sp_tables[table].produce(part, &counter.sink, &unused);
    return counter.count;
}

static void count_part(struct sp_part *part, uint64_t max_events, int64_t counts[COUNTED])
{
    cut_timeline(part, max_events);
    for (int table = 0; table < SP_SHARED_TABLES; table++) {
        part->rows[table].count = count_rows(part, table);
        counts[table] += part->rows[table].count;
    }
    counts[LANES] += (int64_t)part->rank->lane_count;
}

static void place_part(struct sp_part *part, int64_t next[COUNTED])
{
    int64_t next_event = next[SP_TABLE_EVENTS];
    for (size_t i = 0; i < part->rank->lane_count; i++) {
        part->lanes[i].number = (int32_t)next[LANES]++;
        part->lanes[i].events.first = next_event;
        next_event += part->lanes[i].events.count;
    }
    sp_place_sites(part);
    for (int table = 0; table < SP_SHARED_TABLES; table++) {
        part->rows[table].first = next[table];
        next[table] += part->rows[table].count;
    }
}

void sp_share_lay_out(struct sp_share *share, struct sp_team *team, uint64_t max_events)
{
    int64_t counts[COUNTED] = {0};
    int64_t next[COUNTED];
    for (size_t i = 0; i < share->part_count; i++)
        count_part(&share->parts[i], max_events, counts);
    memcpy(next, counts, sizeof next);
    sp_team_offsets(team, next, COUNTED);
    for (int table = 0; table < SP_SHARED_TABLES; table++) {
        share->rows[table] = (struct sp_span){next[table], counts[table]};
        share->total_rows[table] = counts[table];
    }
    sp_team_combine(team, SP_TEAM_SUM, share->total_rows, SP_SHARED_TABLES);
    for (size_t i = 0; i < share->part_count; i++)
        place_part(&share->parts[i], next);
}

void sp_share_forget_timeline(struct sp_share *share)
{
    for (size_t i = 0; i < share->part_count; i++) {
        struct sp_rank *rank = share->parts[i].rank;
        rank->dropped_events = rank->dropped_messages = 0;
        for (struct sp_gpu_journal *gpu = rank->gpu; gpu; gpu = gpu->next)
            gpu->time_count = gpu->sample_count = 0;
        for (size_t lane = 0; lane < rank->lane_count; lane++)
            rank->lanes[lane].event_count = rank->lanes[lane].message_count = 0;
    }
}
