#include "mpi/writer/collect/numbering.h"

#include <stdlib.h>
#include <string.h>

#include "counters/formula.h"
#include "mpi/writer/collect/counter_set.h"
#include "mpi/writer/collect/line_rows.h"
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
    if (sp_category_is_waiting(region->category)) {
        sp_buffer_put_text(&content, region->category);
        sp_catalog_describe(catalog, SP_DETAIL_CATEGORY, number, &content);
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

static void add_counter_names(struct sp_catalog *catalog, struct sp_numbered_lane *lane)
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
static void add_resources(struct sp_catalog *catalog, struct sp_numbered_rank *numbered)
{
    const struct sp_rank *rank = numbered->rank;
    for (size_t i = 0; i < rank->lane_count; i++) {
        if (rank->lanes[i].root >= 0) {
            int32_t *resources = numbered->lanes[i].resources;
            resources[SP_CPU_TIME] = add_resource(catalog, "CPU_TIME", rank->cpu_time_ns);
            resources[SP_PEAK_RSS] = add_resource(catalog, "PEAK_RSS", rank->peak_rss_bytes);
            return;
        }
    }
}

static int add_lane(struct sp_catalog *catalog, struct sp_numbered_lane *lane)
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

/* The messages of communicators that the rank could not tell apart get none. */
static void add_communicators(struct sp_numbered_rank *numbered, struct sp_catalog *catalog)
{
    const struct sp_communicator_info *all = numbered->rank->communicators;
    size_t count = numbered->rank->communicator_count;
    for (size_t i = 0; i < count; i++) {
        if (all[i].id & SP_COMMUNICATOR_IS_FIRST)
            continue;
        for (size_t other = 0; other < count; other++)
            if ((all[other].id ^ all[i].id) <= SP_COMMUNICATOR_IS_FIRST)
                numbered->communicators[other] = -1;
        sp_rank_add_note(numbered->rank,
                         "some messages have no communicator and are not paired, since several "
                         "with the same members were made by calls that were not recorded");
    }
    for (size_t i = 0; i < count; i++)
        if (numbered->communicators[i] == 0)
            numbered->communicators[i] = add_communicator(catalog, &all[i]);
}

int sp_numbered_rank_load(struct sp_numbered_rank *numbered, struct sp_catalog *catalog,
                          const struct sp_run_folder *folder, int rank, struct sp_error *error)
{
    numbered->rank = sp_rank_load(folder, rank, SP_RANK_WITH_EVENTS, error);
    if (!numbered->rank)
        return -1;
    numbered->lanes = calloc(numbered->rank->lane_count + 1, sizeof *numbered->lanes);
    numbered->communicators =
        calloc(numbered->rank->communicator_count + 1, sizeof *numbered->communicators);
    if (!numbered->lanes || !numbered->communicators || sp_name_lines(numbered, catalog) < 0)
        return sp_out_of_memory(error);
    add_communicators(numbered, catalog);
    for (size_t i = 0; i < numbered->rank->lane_count; i++) {
        numbered->lanes[i].source = &numbered->rank->lanes[i];
        if (add_lane(catalog, &numbered->lanes[i]) < 0)
            return sp_out_of_memory(error);
    }
    add_resources(catalog, numbered);
    return 0;
}

static void renumber(int32_t *numbers, size_t count, const struct sp_renumbering *to_team,
                     enum sp_name_kind kind)
{
    for (size_t i = 0; i < count; i++)
        numbers[i] = sp_renumber(to_team, kind, numbers[i]);
}

static void renumber_lane(struct sp_numbered_lane *lane, const struct sp_renumbering *to_team)
{
    const struct sp_counter_set *set = lane->source->counters;
    renumber(lane->paths, lane->source->path_count, to_team, SP_NAME_PATH);
    renumber(lane->counters, set ? set->counter_count : 0, to_team, SP_NAME_COUNTER);
    renumber(lane->metrics, set ? set->metric_count : 0, to_team, SP_NAME_METRIC);
    renumber(lane->annotation_texts, lane->source->annotation_count, to_team, SP_NAME_ANNOTATION);
    renumber(&lane->set, 1, to_team, SP_NAME_SET);
    renumber(lane->resources, SP_RESOURCES, to_team, SP_NAME_COUNTER);
}

void sp_numbered_rank_renumber(struct sp_numbered_rank *numbered,
                               const struct sp_renumbering *to_team)
{
    renumber(numbered->source_lines, numbered->rank->line_count, to_team, SP_NAME_SOURCE_LINE);
    renumber(numbered->communicators, numbered->rank->communicator_count, to_team,
             SP_NAME_COMMUNICATOR);
    for (size_t lane = 0; lane < numbered->rank->lane_count; lane++)
        renumber_lane(&numbered->lanes[lane], to_team);
    sp_renumber_sites(numbered, to_team);
    sp_sum_samples(numbered);
}

void sp_numbered_rank_clear(struct sp_numbered_rank *numbered)
{
    for (size_t lane = 0; numbered->lanes && lane < numbered->rank->lane_count; lane++)
        free(numbered->lanes[lane].paths);
    free(numbered->lanes);
    free(numbered->communicators);
    free(numbered->source_lines);
    free(numbered->sites);
    free(numbered->samples);
    free(numbered->claiming_frames);
    sp_rank_destroy(numbered->rank);
}
