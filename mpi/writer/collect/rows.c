#include "mpi/writer/collect/rows.h"

#include <math.h>
#include <string.h>

#include "counters/formula.h"

int sp_put_row(struct sp_sink *sink, const void *row)
{
    void *room = sink->claim && !sink->has_failed ? sink->claim(sink, &(size_t){1}) : NULL;
    if (room)
        memcpy(room, row, sink->table->row_size);
    sink->has_failed = sink->claim && !room;
    sink->row_count++;
    return sink->has_failed ? -1 : 0;
}

struct buffer_sink {
    struct sp_sink sink;
    struct sp_buffer *rows;
};

static void *claim_in_buffer(struct sp_sink *sink, size_t *count)
{
    return sp_buffer_extend(((struct buffer_sink *)sink)->rows, *count * sink->table->row_size);
}

int sp_produce_into(struct sp_buffer *rows, const struct sp_table *table,
                    const struct sp_numbered_rank *numbered)
{
    struct sp_error unused;
    struct buffer_sink into = {{table, numbered, claim_in_buffer, .error = &unused}, rows};
    table->produce(&into.sink);
    return into.sink.has_failed ? -1 : 0;
}

static int put_events(const struct sp_event *events, size_t count, void *context)
{
    const struct sp_lane_sink *into = context;
    const int32_t *paths = into->lane->paths;
    int64_t origin_ns = into->sink->numbered->origin_ns;
    for (size_t room; count > 0; count -= room) {
        room = count;
        struct sp_event *row = into->sink->claim(into->sink, &room);
        if (!row)
            return -1;
        for (const struct sp_event *end = events + room; events < end; events++)
            *row++ = (struct sp_event){events->start_ns - origin_ns, events->duration_ns,
                                       paths[events->path]};
    }
    return 0;
}

void sp_produce_events(struct sp_sink *sink)
{
    for (size_t i = 0; i < sink->numbered->rank->lane_count && !sink->has_failed; i++) {
        const struct sp_numbered_lane *lane = &sink->numbered->lanes[i];
        sink->has_failed = sp_events_visit(lane->source, (uint64_t)lane->events.count, put_events,
                                           &(struct sp_lane_sink){sink, lane}, sink->error) < 0;
    }
}

/* One path of one lane. */
struct place {
    const struct sp_numbered_rank *numbered;
    const struct sp_numbered_lane *lane;
    const struct sp_path *path;
    int32_t index; /* in the lane */
};

static void for_each_path(struct sp_sink *sink,
                          void (*put)(const struct place *place, struct sp_sink *sink))
{
    const struct sp_numbered_rank *numbered = sink->numbered;
    for (size_t i = 0; i < numbered->rank->lane_count; i++) {
        const struct sp_numbered_lane *lane = &numbered->lanes[i];
        for (size_t index = 0; index < lane->source->path_count; index++) {
            struct place place = {numbered, lane, &lane->source->paths[index], (int32_t)index};
            if (place.path->calls > 0 || place.path->open)
                put(&place, sink);
        }
    }
}

static void put_stats(const struct place *place, struct sp_sink *sink)
{
    const struct sp_path *path = place->path;
    struct sp_stats_row row = {
        .rank = place->numbered->rank->rank,
        .lane = place->lane->number,
        .path = place->lane->paths[place->index],
        .calls = (int64_t)path->calls,
        .open_calls = path->open,
        .total_ns = path->total_ns,
        .self_ns = path->self_ns,
        .min_ns = path->min_ns,
        .max_ns = path->max_ns,
        .open_since_ns = path->open ? path->open_since_ns - place->numbered->origin_ns : -1,
    };
    sp_put_row(sink, &row);
}

static void put_value(const struct place *place, struct sp_sink *sink, int32_t name, double value)
{
    struct sp_value_row row = {place->numbered->rank->rank, place->lane->number,
                               place->lane->paths[place->index], name, value};
    if (name >= 0 && !isnan(value))
        sp_put_row(sink, &row);
}

/* Counts come from completed calls only. */
static const struct sp_counter_set *counted_set(const struct place *place)
{
    return place->path->counts && place->path->calls > 0 ? place->lane->source->counters : NULL;
}

static void put_counters(const struct place *place, struct sp_sink *sink)
{
    const struct sp_numbered_lane *lane = place->lane;
    const struct sp_counter_set *set = counted_set(place);
    for (size_t i = 0; set && i < set->counter_count; i++)
        put_value(place, sink, lane->counters[i], place->path->counts[i]);
    if (place->index != lane->source->root)
        return;
    const struct sp_rank *rank = place->numbered->rank;
    put_value(place, sink, lane->resources[SP_CPU_TIME], (double)rank->cpu_time_ns / 1e9);
    put_value(place, sink, lane->resources[SP_PEAK_RSS], (double)rank->peak_rss_bytes);
}

static void put_metrics(const struct place *place, struct sp_sink *sink)
{
    const struct sp_counter_set *set = counted_set(place);
    double seconds = (double)place->path->counted_ns / 1e9;
    for (size_t i = 0; set && i < set->metric_count; i++) {
        struct sp_error ignored; /* a group's formulas are checked when it is loaded */
        double value;
        if (sp_formula_evaluate(set->metrics[i].formula, set, place->path->counts, seconds, &value,
                                &ignored) == 0)
            put_value(place, sink, place->lane->metrics[i], value);
    }
}

void sp_produce_stats(struct sp_sink *sink)
{
    for_each_path(sink, put_stats);
}

void sp_produce_counters(struct sp_sink *sink)
{
    for_each_path(sink, put_counters);
}

void sp_produce_metrics(struct sp_sink *sink)
{
    for_each_path(sink, put_metrics);
}

void sp_produce_annotations(struct sp_sink *sink)
{
    const struct sp_numbered_rank *numbered = sink->numbered;
    for (size_t i = 0; i < numbered->rank->lane_count; i++) {
        const struct sp_numbered_lane *lane = &numbered->lanes[i];
        for (size_t at = 0; lane->events.count > 0 && at < lane->source->annotation_count; at++) {
            const struct sp_annotation *annotation = &lane->source->annotations[at];
            struct sp_annotation_row row = {
                numbered->rank->rank, lane->number,
                annotation->path < 0 ? -1 : lane->paths[annotation->path],
                lane->annotation_texts[at], annotation->start_ns - numbered->origin_ns};
            sp_put_row(sink, &row);
        }
    }
}
