#include "mpi/writer/collect/index.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "mpi/writer/collect/counter_set.h"
#include "mpi/writer/collect/frames.h"
#include "mpi/writer/collect/line_rows.h"
#include "mpi/writer/collect/rows.h"
#include "mpi/writer/symbols/source_text.h"
#include "mpi/writer/text.h"

/* A row travels as its table's number, its bytes, and the content of each of its strings. */
static void pack_row_of(struct sp_buffer *message, const struct sp_table *table, int id,
                        const void *row)
{
    sp_buffer_put_number(message, id);
    sp_buffer_put(message, row, table->row_size);
    for (const struct sp_column *column = table->columns; column->name; column++)
        if (column->type == SP_TEXT)
            sp_buffer_put_text(message, *(const char *const *)((const char *)row + column->offset));
}

static void pack_row(struct sp_buffer *message, enum sp_table_id id, const void *row)
{
    pack_row_of(message, &sp_tables[id], id, row);
}

static void pack_module_rows(struct sp_buffer *message, const struct sp_numbered_rank *numbered,
                             const struct sp_file_tables *tables)
{
    for (const struct sp_table *table = tables->each + SP_TABLES;
         table < tables->each + tables->count; table++) {
        struct sp_buffer rows = {0};
        if (!sp_table_is_shared(table))
            message->failed |= sp_produce_into(&rows, table, numbered) < 0;
        for (size_t at = 0; at < rows.size; at += table->row_size)
            pack_row_of(message, table, table->id, rows.data + at);
        sp_buffer_clear(&rows);
    }
}

static const char *keep_text(struct sp_index *index, const char *text)
{
    struct sp_buffer valid = {0};
    if (!sp_text_is_utf8(text)) {
        sp_text_put_utf8(&valid, text);
        text = sp_buffer_text(&valid);
    }
    size_t size = strlen(text);
    int32_t number = sp_intern_add(&index->texts, text, size);
    index->failed |= number < 0 || valid.failed;
    index->text_count++;
    index->text_bytes += size;
    sp_buffer_clear(&valid);
    return number < 0 ? "" : sp_intern_key(&index->texts, number, NULL);
}

/* Copies a row. Its strings come from *texts, or if that is NULL from the row itself. */
static void add_row(struct sp_index *index, int table, const void *source, const char **texts)
{
    char *row = sp_buffer_extend(&index->tables[table], index->layouts->each[table].row_size);
    if (!row) {
        index->failed = true;
        return;
    }
    memcpy(row, source, index->layouts->each[table].row_size);
    for (const struct sp_column *column = index->layouts->each[table].columns; column->name;
         column++) {
        if (column->type == SP_TEXT) {
            const char **field = (const char **)(row + column->offset);
            *field = keep_text(index, texts ? sp_take_text(texts) : *field);
        }
    }
}

static void unpack_rows(struct sp_index *index, const struct sp_buffer *message)
{
    const char *cursor = sp_buffer_text(message);
    for (const char *end = cursor + message->size; cursor < end && !index->failed;) {
        int table = (int)sp_take_number(&cursor);
        const char *row = cursor;
        cursor += index->layouts->each[table].row_size;
        add_row(index, table, row, &cursor);
    }
}

static struct sp_activity activity_of(const struct sp_rank_lane *lane, int64_t origin_ns)
{
    if (!lane->activity)
        return (struct sp_activity){lane->name, "", -1, -1, -1, -1, -1, -1, -1, -1};
    struct sp_activity activity = *lane->activity;
    activity.start_ns = activity.start_ns > origin_ns ? activity.start_ns - origin_ns : 0;
    if (activity.end_ns >= 0)
        activity.end_ns = activity.end_ns > origin_ns ? activity.end_ns - origin_ns : 0;
    return activity;
}

static void pack_lane(struct sp_buffer *message, const struct sp_numbered_rank *numbered,
                      const struct sp_numbered_lane *lane, struct sp_rank_row *totals)
{
    const struct sp_rank_lane *source = lane->source;
    struct sp_activity activity = activity_of(source, numbered->origin_ns);
    struct sp_lane_row row = {.rank = numbered->rank->rank,
                              .pid = source->pid,
                              .tid = source->tid,
                              .kind = sp_lane_kind_name(source->kind),
                              .name = activity.name,
                              .on_main_thread = source->is_on_main_thread,
                              .hides_awaits = source->hides_awaits,
                              .activity = activity,
                              .events = lane->events,
                              .innermost_open = -1};
    for (size_t i = 0; i < source->path_count; i++) {
        totals->calls += (int64_t)source->paths[i].calls;
        totals->open_calls += source->paths[i].open;
        if (source->paths[i].open)
            row.innermost_open = lane->paths[i];
    }
    totals->dropped_events += (int64_t)source->event_count - lane->events.count;
    totals->dropped_messages += (int64_t)(source->message_count - lane->message_count);
    pack_row(message, SP_TABLE_LANES, &row);
}

static int32_t count_property(const struct sp_rank *rank, const char *key)
{
    long count = strtol(sp_rank_property(rank, key), NULL, 10);
    return count > 0 && count <= INT32_MAX ? (int32_t)count : -1;
}

static struct sp_rank_row describe_rank(const struct sp_numbered_rank *numbered)
{
    const struct sp_rank *rank = numbered->rank;
    struct sp_rank_row row = {
        .host = sp_rank_property(rank, "host"),
        .cpus = sp_rank_property(rank, "cpus"),
        .status = sp_rank_status_name(rank->status),
        .pinning = sp_rank_property(rank, "pinning"),
        .cpu_model = sp_rank_property(rank, "cpu_model"),
        .dropped_events = (int64_t)rank->dropped_events,
        .dropped_messages = (int64_t)rank->dropped_messages,
        .unmatched_ends = (int64_t)rank->unmatched_ends,
        .overflow_calls = (int64_t)rank->overflow_calls,
        .start_ns = rank->start_ns > 0 ? rank->start_ns - numbered->origin_ns : -1,
        .end_ns = rank->start_ns > 0 ? rank->end_ns - numbered->origin_ns : -1,
        .clock_error_ns = rank->clock_error_ns,
        .cpu_time_ns = rank->cpu_time_ns,
        .peak_rss_bytes = rank->peak_rss_bytes,
        .startup_ns = rank->startup_ns,
        .main_cpu_ns = rank->main_cpu_ns,
        .cpu_wait_ns = rank->cpu_wait_ns,
        .off_ns = rank->off_ns,
        .exit_status = rank->exit_status,
        .signal = rank->signal,
        .node_cpus = count_property(rank, "node_cpus"),
        .numa_nodes = count_property(rank, "numa_nodes"),
        .state = (int)rank->status,
        .event_cost_ns = rank->event_cost_ns,
    };
    memcpy(row.rows, numbered->rows, sizeof row.rows);
    return row;
}

static void pack_rank(struct sp_buffer *message, const struct sp_numbered_rank *numbered,
                      const char *cut_note)
{
    const struct sp_rank *rank = numbered->rank;
    struct sp_rank_row row = describe_rank(numbered);
    for (size_t i = 0; i < rank->lane_count; i++)
        pack_lane(message, numbered, &numbered->lanes[i], &row);
    pack_row(message, SP_TABLE_RANK_INFO, &row);
    bool tells_of_cut = false;
    for (size_t i = 0; i < rank->note_count; i++) {
        tells_of_cut |= strcmp(rank->notes[i], cut_note) == 0;
        pack_row(message, SP_TABLE_NOTES, &(struct sp_note_row){rank->rank, rank->notes[i]});
    }
    if (row.dropped_events > (int64_t)rank->dropped_events && !tells_of_cut)
        pack_row(message, SP_TABLE_NOTES, &(struct sp_note_row){rank->rank, cut_note});
}

/* Escaping can turn a name into one that another region has. It then gets a number as well. */
static void make_distinct(struct sp_index *index, const struct sp_intern *regions,
                          const char *original, struct sp_buffer *name)
{
    sp_text_put_utf8(name, original);
    size_t stem = name->size;
    for (int copy = 2; !name->failed; copy++) {
        if (sp_intern_find(regions, name->data, name->size) < 0 &&
            sp_intern_find(&index->texts, name->data, name->size) < 0)
            return;
        name->size = stem;
        sp_buffer_print(name, " (%d)", copy);
    }
    index->failed = true;
}

static void add_regions(struct sp_index *index, const struct sp_catalog *catalog)
{
    const struct sp_intern *regions = &catalog->names[SP_NAME_REGION];
    for (int32_t i = 0; i < (int32_t)regions->count; i++) {
        const char *tags = sp_catalog_detail(catalog, SP_DETAIL_TAGS, i);
        const char *category = sp_catalog_detail(catalog, SP_DETAIL_CATEGORY, i);
        const char *place = sp_catalog_detail(catalog, SP_DETAIL_PLACE, i);
        const char *source = sp_catalog_detail(catalog, SP_DETAIL_SOURCE, i);
        struct sp_region_info row = {
            sp_intern_key(regions, i, NULL),       tags ? tags : "", "", -1, source ? source : "",
            category ? category : SP_CATEGORY_WORK};
        if (place) {
            row.file = sp_take_text(&place);
            row.line = (int)sp_take_number(&place);
        }
        struct sp_buffer name = {0};
        if (!sp_text_is_utf8(row.name)) {
            make_distinct(index, regions, row.name, &name);
            row.name = sp_buffer_text(&name);
        }
        add_row(index, SP_TABLE_REGIONS, &row, NULL);
        sp_buffer_clear(&name);
    }
}

static void add_communicators(struct sp_index *index, const struct sp_catalog *catalog)
{
    for (int32_t i = 0; i < (int32_t)catalog->names[SP_NAME_COMMUNICATOR].count; i++) {
        const char *detail = sp_catalog_detail(catalog, SP_DETAIL_MEMBERS, i);
        struct sp_communicator_info row = {.size = (int32_t)sp_take_number(&detail)};
        row.name = sp_take_text(&detail);
        row.ranks = sp_take_text(&detail);
        add_row(index, SP_TABLE_COMMUNICATORS, &row, NULL);
    }
}

static void add_annotation_texts(struct sp_index *index, const struct sp_share *share)
{
    const struct sp_intern *texts = &share->catalog.names[SP_NAME_ANNOTATION];
    for (int32_t i = 0; share->total_rows[SP_TABLE_ANNOTATIONS] > 0 && i < (int32_t)texts->count;
         i++)
        add_row(index, SP_TABLE_ANNOTATION_TEXTS,
                &(struct sp_text_row){sp_intern_key(texts, i, NULL)}, NULL);
}

static void add_constants(struct sp_index *index, const struct sp_catalog *catalog)
{
    for (int32_t number = 0; number < (int32_t)catalog->names[SP_NAME_SET].count; number++) {
        struct sp_listed_set listed;
        const struct sp_counter_set *set = &listed.set;
        bool is_whole = sp_counter_set_get(catalog, number, &listed) == 0;
        for (size_t i = 0; is_whole && i < set->constant_count; i++) {
            struct sp_constant_row row = {set->group, set->backend, set->constants[i].symbol,
                                          set->constants[i].value};
            add_row(index, SP_TABLE_CONSTANTS, &row, NULL);
        }
        sp_listed_set_clear(&listed);
    }
}

static void add_stacks(struct sp_index *index, const struct sp_catalog *catalog)
{
    struct sp_source_files sources = {0};
    for (int32_t i = 0; i < (int32_t)catalog->names[SP_NAME_FRAME].count; i++) {
        struct sp_frame_row frame = sp_frame_named(catalog, i);
        if (!sp_frame_is_stale(catalog, i))
            frame.text = sp_source_text(&sources, frame.file, frame.line);
        add_row(index, SP_TABLE_FRAMES, &frame, NULL);
    }
    sp_source_files_clear(&sources);
    for (int32_t i = 0; i < (int32_t)catalog->names[SP_NAME_STACK].count; i++)
        add_row(index, SP_TABLE_STACKS, sp_intern_key(&catalog->names[SP_NAME_STACK], i, NULL),
                NULL);
}

static void add_names(struct sp_index *index, const struct sp_catalog *catalog)
{
    const struct sp_intern *paths = &catalog->names[SP_NAME_PATH];
    const struct sp_intern *counters = &catalog->names[SP_NAME_COUNTER];
    const struct sp_intern *metrics = &catalog->names[SP_NAME_METRIC];
    const struct sp_name_row blank = {0};
    add_regions(index, catalog);
    add_communicators(index, catalog);
    add_stacks(index, catalog);
    for (int32_t i = 0; i < (int32_t)catalog->names[SP_NAME_SOURCE_LINE].count; i++) {
        struct sp_source_line line = sp_named_line(catalog, i);
        add_row(index, SP_TABLE_SOURCE_LINES, &line, NULL);
    }
    add_constants(index, catalog);
    for (int32_t i = 0; i < (int32_t)paths->count; i++)
        add_row(index, SP_TABLE_PATHS, sp_intern_key(paths, i, NULL), NULL);
    for (int32_t i = 0; i < (int32_t)counters->count; i++)
        add_row(index, SP_TABLE_COUNTER_NAMES, &blank,
                &(const char *){sp_intern_key(counters, i, NULL)});
    for (int32_t i = 0; i < (int32_t)metrics->count; i++)
        add_row(index, SP_TABLE_METRIC_NAMES, &blank,
                &(const char *){sp_intern_key(metrics, i, NULL)});
}

static void measure_run(struct sp_index *index)
{
    const struct sp_rank_row *ranks = sp_index_rows(index, SP_TABLE_RANK_INFO);
    struct sp_intern hosts = {0};
    index->wall_time_ns = -1;
    for (size_t i = 0; i < sp_index_count(index, SP_TABLE_RANK_INFO); i++) {
        if (ranks[i].host[0])
            index->failed |= sp_intern_add(&hosts, ranks[i].host, strlen(ranks[i].host)) < 0;
        if (ranks[i].end_ns > index->wall_time_ns)
            index->wall_time_ns = ranks[i].end_ns;
    }
    index->node_count = (int)hosts.count;
    sp_intern_clear(&hosts);
}

static void judge_clocks(struct sp_index *index)
{
    const struct sp_rank_row *ranks = sp_index_rows(index, SP_TABLE_RANK_INFO);
    struct sp_note_row note = {.text = "no clocks were compared through MPI, so times on different "
                                       "nodes agree only as well as their wall clocks"};
    index->is_aligned = index->wall_time_ns >= 0;
    for (; note.rank < (int32_t)sp_index_count(index, SP_TABLE_RANK_INFO); note.rank++) {
        if (ranks[note.rank].start_ns < 0 || ranks[note.rank].clock_error_ns >= 0)
            continue;
        index->is_aligned = false;
        if (index->node_count > 1)
            add_row(index, SP_TABLE_NOTES, &note, NULL);
    }
}

int sp_index_gather(struct sp_index *index, struct sp_team *team, const struct sp_share *share,
                    const char *lost_timeline, struct sp_error *error)
{
    const char *at_limit =
        share->has_default_size ? SP_NOTE_DEFAULT_SIZE : "the timeline was cut at --max-size";
    struct sp_buffer message = {0};
    index->layouts = share->tables;
    for (size_t i = 0; i < share->rank_count; i++) {
        const struct sp_rank *rank = share->ranks[i].rank;
        pack_rank(&message, &share->ranks[i], lost_timeline ? lost_timeline : at_limit);
        pack_module_rows(&message, &share->ranks[i], share->tables);
        for (size_t at = 0; rank->rank == share->first_present && at < rank->property_count; at++)
            pack_row(&message, SP_TABLE_PROPERTIES, &rank->properties[at]);
    }
    int result = sp_team_gather(team, &message, error);
    if (result == 0 && team->member == 0) {
        index->origin_ns = share->origin_ns;
        add_names(index, &share->catalog);
        add_annotation_texts(index, share);
        unpack_rows(index, &message);
        measure_run(index);
        judge_clocks(index);
    }
    sp_buffer_clear(&message);
    if (result < 0)
        return -1;
    return sp_team_agree(team, index->failed ? sp_out_of_memory(error) : 0, error);
}

size_t sp_index_count(const struct sp_index *index, int table)
{
    return index->tables[table].size / index->layouts->each[table].row_size;
}

const void *sp_index_rows(const struct sp_index *index, int table)
{
    return index->tables[table].data;
}

const char *sp_index_property(const struct sp_index *index, const char *key)
{
    const struct sp_property *properties = sp_index_rows(index, SP_TABLE_PROPERTIES);
    for (size_t i = 0; i < sp_index_count(index, SP_TABLE_PROPERTIES); i++)
        if (strcmp(properties[i].key, key) == 0)
            return properties[i].value;
    return "";
}

bool sp_index_has_unfinished(const struct sp_index *index)
{
    const struct sp_rank_row *ranks = sp_index_rows(index, SP_TABLE_RANK_INFO);
    for (size_t i = 0; i < sp_index_count(index, SP_TABLE_RANK_INFO); i++)
        if (ranks[i].state == SP_RANK_UNFINISHED)
            return true;
    return false;
}

double sp_index_event_cost_ns(const struct sp_index *index)
{
    const struct sp_rank_row *ranks = sp_index_rows(index, SP_TABLE_RANK_INFO);
    double sum = 0;
    int known = 0;
    for (size_t i = 0; i < sp_index_count(index, SP_TABLE_RANK_INFO); i++) {
        if (!isnan(ranks[i].event_cost_ns)) {
            sum += ranks[i].event_cost_ns;
            known++;
        }
    }
    return known > 0 ? sum / known : NAN;
}

void sp_index_clear(struct sp_index *index)
{
    for (int table = 0; table < SP_MAX_TABLES; table++)
        sp_buffer_clear(&index->tables[table]);
    sp_intern_clear(&index->texts);
    *index = (struct sp_index){0};
}
