#include "mpi/writer/collect/share.h"

#include <stdlib.h>
#include <string.h>

#include "counters/formula.h"
#include "mpi/writer/collect/counter_set.h"
#include "mpi/writer/collect/gpu_rows.h"
#include "mpi/writer/collect/line_rows.h"
#include "mpi/writer/collect/memory_rows.h"
#include "mpi/writer/collect/sample_rows.h"
#include "mpi/writer/collect/stack_names.h"
#include "runtime/journal/loading.h"

static int32_t add_region(struct sp_catalog *catalog, const struct sp_region_info *region)
{
    int32_t number = sp_catalog_add(catalog, SP_NAME_REGION, region->name, strlen(region->name));
    struct sp_buffer content = {0};
    if (region->tags[0]) {
        sp_buffer_put_text(&content, region->tags);
        sp_catalog_describe(catalog, SP_DETAIL_TAGS, number, &content);
    }
    if (region->file[0]) {
        sp_buffer_put_text(&content, region->file);
        sp_buffer_put_number(&content, region->line);
        sp_catalog_describe(catalog, SP_DETAIL_PLACE, number, &content);
    }
    if (region->source[0]) {
        sp_buffer_put_text(&content, region->source);
        sp_catalog_describe(catalog, SP_DETAIL_SOURCE, number, &content);
    }
    return number;
}

static int32_t add_name(struct sp_catalog *catalog, enum sp_name_kind kind, struct sp_name_row row)
{
    struct sp_buffer key = {0};
    sp_buffer_put_text(&key, row.name);
    sp_buffer_put_text(&key, row.group);
    sp_buffer_put_text(&key, row.backend);
    sp_buffer_put_text(&key, row.scope);
    sp_buffer_put_text(&key, row.definition);
    return sp_catalog_add_built(catalog, kind, &key);
}

static void add_counter_names(struct sp_catalog *catalog, struct sp_part_lane *lane)
{
    const struct sp_counter_set *set = lane->source->counters;
    const char *lane_scope = lane->source->counts_whole_rank ? "rank" : "thread";
    for (size_t i = 0; i < set->counter_count; i++) {
        const struct sp_counter *counter = &set->counters[i];
        const char *scope = counter->per_socket ? "socket" : lane_scope;
        struct sp_name_row row = {counter->name, set->group, set->backend, scope, counter->symbol};
        lane->counters[i] = add_name(catalog, SP_NAME_COUNTER, row);
    }
    for (size_t i = 0; i < set->metric_count; i++) {
        const struct sp_metric *metric = &set->metrics[i];
        const char *scope = sp_formula_is_per_socket(metric->formula, set) ? "socket" : lane_scope;
        struct sp_name_row row = {metric->name, set->group, set->backend, scope, metric->formula};
        lane->metrics[i] = add_name(catalog, SP_NAME_METRIC, row);
    }
    lane->set = sp_counter_set_add(catalog, set, lane->source->counts_whole_rank);
}

static int32_t add_resource(struct sp_catalog *catalog, const char *name, int64_t value)
{
    struct sp_name_row row = {name, "RESOURCES", "os", "rank", name};
    return value < 0 ? -1 : add_name(catalog, SP_NAME_COUNTER, row);
}

/* The values are the whole rank's, so only one root gets them, even if it ran several programs. */
static void add_resources(struct sp_catalog *catalog, struct sp_part *part)
{
    const struct sp_rank *rank = part->rank;
    for (size_t i = 0; i < rank->lane_count; i++) {
        if (rank->lanes[i].root >= 0) {
            int32_t *resources = part->lanes[i].resources;
            resources[SP_CPU_TIME] = add_resource(catalog, "CPU_TIME", rank->cpu_time_ns);
            resources[SP_PEAK_RSS] = add_resource(catalog, "PEAK_RSS", rank->peak_rss_bytes);
            return;
        }
    }
}

static int add_lane(struct sp_catalog *catalog, struct sp_part_lane *lane)
{
    const struct sp_rank_lane *source = lane->source;
    size_t counters = source->counters ? source->counters->counter_count : 0;
    size_t metrics = source->counters ? source->counters->metric_count : 0;
    lane->paths = calloc(source->path_count + counters + metrics + source->annotation_count + 1,
                         sizeof *lane->paths);
    if (!lane->paths)
        return -1;
    lane->counters = lane->paths + source->path_count;
    lane->metrics = lane->counters + counters;
    lane->annotation_texts = lane->metrics + metrics;
    for (size_t i = 0; i < source->annotation_count; i++) {
        const char *text = source->annotations[i].text;
        lane->annotation_texts[i] =
            text ? sp_catalog_add(catalog, SP_NAME_ANNOTATION, text, strlen(text)) : -1;
    }
    for (size_t i = 0; i < source->path_count; i++) {
        const struct sp_path *path = &source->paths[i];
        struct sp_path_key key = {path->parent < 0 ? -1 : lane->paths[path->parent],
                                  add_region(catalog, path->region)};
        lane->paths[i] = sp_catalog_add(catalog, SP_NAME_PATH, &key, sizeof key);
    }
    lane->set = -1;
    if (source->counters)
        add_counter_names(catalog, lane);
    lane->resources[SP_CPU_TIME] = lane->resources[SP_PEAK_RSS] = -1;
    return 0;
}

static int32_t add_communicator(struct sp_catalog *catalog, const struct sp_communicator_info *info)
{
    int32_t number = sp_catalog_add(catalog, SP_NAME_COMMUNICATOR, &info->id, sizeof info->id);
    struct sp_buffer content = {0};
    sp_buffer_put_number(&content, info->size);
    sp_buffer_put_text(&content, info->name);
    sp_buffer_put_text(&content, info->ranks);
    sp_catalog_describe(catalog, SP_DETAIL_MEMBERS, number, &content);
    return number;
}

static int load_part(struct sp_part *part, struct sp_catalog *catalog,
                     const struct sp_run_folder *folder, int rank, struct sp_error *error)
{
    part->rank = sp_rank_load(folder, rank, SP_RANK_WITH_EVENTS, error);
    if (!part->rank)
        return -1;
    part->lanes = calloc(part->rank->lane_count + 1, sizeof *part->lanes);
    part->communicators = calloc(part->rank->communicator_count + 1, sizeof *part->communicators);
    if (!part->lanes || !part->communicators || sp_name_lines(part, catalog) < 0)
        return sp_out_of_memory(error);
    for (size_t i = 0; i < part->rank->communicator_count; i++)
        part->communicators[i] = add_communicator(catalog, &part->rank->communicators[i]);
    for (size_t i = 0; i < part->rank->lane_count; i++) {
        part->lanes[i].source = &part->rank->lanes[i];
        if (add_lane(catalog, &part->lanes[i]) < 0)
            return sp_out_of_memory(error);
    }
    add_resources(catalog, part);
    return 0;
}

static int load_block(struct sp_share *share, const struct sp_team *team,
                      const struct sp_run_folder *folder, struct sp_error *error)
{
    int first = (int)((int64_t)folder->rank_count * team->member / team->size);
    int end = (int)((int64_t)folder->rank_count * (team->member + 1) / team->size);
    share->part_count = 0;
    share->parts = calloc((size_t)(end - first) + 1, sizeof *share->parts);
    if (!share->parts)
        return sp_out_of_memory(error);
    for (int rank = first; rank < end; rank++)
        if (load_part(&share->parts[share->part_count++], &share->catalog, folder, rank, error) < 0)
            return -1;
    return sp_name_stacks(&share->catalog, share->parts, share->part_count) < 0
               ? sp_out_of_memory(error)
               : 0;
}

static void renumber(int32_t *numbers, size_t count, const struct sp_renumbering *to_team,
                     enum sp_name_kind kind)
{
    for (size_t i = 0; i < count; i++)
        numbers[i] = sp_renumber(to_team, kind, numbers[i]);
}

static void renumber_lane(struct sp_part_lane *lane, const struct sp_renumbering *to_team)
{
    const struct sp_counter_set *set = lane->source->counters;
    renumber(lane->paths, lane->source->path_count, to_team, SP_NAME_PATH);
    renumber(lane->counters, set ? set->counter_count : 0, to_team, SP_NAME_COUNTER);
    renumber(lane->metrics, set ? set->metric_count : 0, to_team, SP_NAME_METRIC);
    renumber(lane->annotation_texts, lane->source->annotation_count, to_team, SP_NAME_ANNOTATION);
    renumber(&lane->set, 1, to_team, SP_NAME_SET);
    renumber(lane->resources, SP_RESOURCES, to_team, SP_NAME_COUNTER);
}

static void find_origin(struct sp_share *share, struct sp_team *team,
                        const struct sp_run_folder *folder)
{
    enum { START, RANK, COUNT };
    int64_t least[COUNT] = {[START] = INT64_MAX, [RANK] = folder->rank_count};
    for (size_t i = 0; i < share->part_count; i++) {
        const struct sp_rank *rank = share->parts[i].rank;
        if (rank->start_ns > 0 && rank->start_ns < least[START])
            least[START] = rank->start_ns;
        if (rank->property_count > 0 && rank->rank < least[RANK])
            least[RANK] = rank->rank;
    }
    sp_team_combine(team, SP_TEAM_MIN, least, COUNT);
    share->origin_ns = least[START] < INT64_MAX ? least[START] : folder->created_ns;
    share->first_present = (int)least[RANK];
}

int sp_share_load(struct sp_share *share, struct sp_team *team, const struct sp_run_folder *folder,
                  struct sp_error *error)
{
    int loaded = load_block(share, team, folder, error);
    if (sp_team_agree(team, loaded, error) < 0 || loaded < 0)
        return -1;
    find_origin(share, team, folder);
    struct sp_renumbering to_team = {0};
    int result = sp_catalog_unify(&share->catalog, team, &to_team, error);
    for (size_t i = 0; result == 0 && i < share->part_count; i++) {
        struct sp_part *part = &share->parts[i];
        part->origin_ns = share->origin_ns;
        renumber(part->source_lines, part->rank->line_count, &to_team, SP_NAME_SOURCE_LINE);
        renumber(part->communicators, part->rank->communicator_count, &to_team,
                 SP_NAME_COMMUNICATOR);
        for (size_t lane = 0; lane < part->rank->lane_count; lane++)
            renumber_lane(&part->lanes[lane], &to_team);
        sp_renumber_sites(part, &to_team);
        sp_sum_samples(part);
        sp_renumber_memory_peaks(part, &to_team);
    }
    sp_renumbering_clear(&to_team);
    if (team->member != 0)
        sp_catalog_clear(&share->catalog);
    return result;
}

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

void sp_share_clear(struct sp_share *share)
{
    for (size_t i = 0; i < share->part_count; i++) {
        struct sp_part *part = &share->parts[i];
        for (size_t lane = 0; part->lanes && lane < part->rank->lane_count; lane++)
            free(part->lanes[lane].paths);
        free(part->lanes);
        free(part->communicators);
        free(part->source_lines);
        free(part->sites);
        free(part->samples);
        free(part->claiming_frames);
        free(part->memory_peaks);
        sp_rank_destroy(part->rank);
    }
    free(share->parts);
    sp_catalog_clear(&share->catalog);
    *share = (struct sp_share){0};
}
