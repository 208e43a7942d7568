#include "mpi/writer/collect/rows.h"

#include <math.h>
#include <string.h>

#include "counters/formula.h"

int sp_put_row(struct sp_sink *sink, const void *row, size_t size)
{
    void *room = sink->claim(sink, &(size_t){1});
    if (!room)
        return -1;
    memcpy(room, row, size);
    return 0;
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
    struct buffer_sink into = {{claim_in_buffer, table}, rows};
    return table->produce(numbered, &into.sink, &(struct sp_error){0});
}

/* Returns false if an event names a path that the lane does not have. */
static bool translate_events(struct sp_event *rows, size_t count,
                             const struct sp_numbered_lane *lane, int64_t origin_ns)
{
    const int32_t *paths = lane->paths;
    size_t path_count = lane->source->path_count;
    for (size_t i = 0; i < count; i++) {
        if ((uint32_t)rows[i].path >= path_count)
            return false;
        rows[i].start_ns -= origin_ns;
        rows[i].path = paths[rows[i].path];
    }
    return true;
}

static int copy_events(const struct sp_numbered_rank *numbered, const struct sp_numbered_lane *lane,
                       struct sp_events *events, struct sp_sink *sink, struct sp_error *error)
{
    enum { CACHED_ROWS = 8192 }; /* translated while they are still in the cache */
    for (size_t left = (size_t)lane->events.count, count; left > 0; left -= count) {
        count = left < CACHED_ROWS ? left : CACHED_ROWS;
        struct sp_event *rows = sink->claim(sink, &count);
        ssize_t read = rows ? sp_events_read(events, rows, count, error) : -1;
        if (read < 0)
            return -1;
        if ((size_t)read < count || !translate_events(rows, count, lane, numbered->origin_ns))
            return sp_fail(error, "the events of rank %d are damaged", numbered->rank->rank);
    }
    return 0;
}

int sp_produce_events(const struct sp_numbered_rank *numbered, struct sp_sink *sink,
                      struct sp_error *error)
{
    for (size_t i = 0; i < numbered->rank->lane_count; i++) {
        const struct sp_numbered_lane *lane = &numbered->lanes[i];
        if (lane->events.count == 0)
            continue;
        struct sp_events *events = sp_events_open(lane->source, error);
        int result = events ? copy_events(numbered, lane, events, sink, error) : -1;
        sp_events_close(events);
        if (result < 0)
            return -1;
    }
    return 0;
}

/* One path of one lane. */
struct place {
    const struct sp_numbered_rank *numbered;
    const struct sp_numbered_lane *lane;
    const struct sp_path *path;
    int32_t index; /* in the lane */
};

static int for_each_path(const struct sp_numbered_rank *numbered, struct sp_sink *sink,
                         int (*put)(const struct place *place, struct sp_sink *sink))
{
    for (size_t i = 0; i < numbered->rank->lane_count; i++) {
        const struct sp_numbered_lane *lane = &numbered->lanes[i];
        for (size_t index = 0; index < lane->source->path_count; index++) {
            struct place place = {numbered, lane, &lane->source->paths[index], (int32_t)index};
            if ((place.path->calls > 0 || place.path->open) && put(&place, sink) < 0)
                return -1;
        }
    }
    return 0;
}

static int put_stats(const struct place *place, struct sp_sink *sink)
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
    return sp_put_row(sink, &row, sizeof row);
}

static int put_value(const struct place *place, struct sp_sink *sink, int32_t name, double value)
{
    struct sp_value_row row = {place->numbered->rank->rank, place->lane->number,
                               place->lane->paths[place->index], name, value};
    return name < 0 || isnan(value) ? 0 : sp_put_row(sink, &row, sizeof row);
}

/* Counts come from completed calls only. */
static const struct sp_counter_set *counted_set(const struct place *place)
{
    return place->path->counts && place->path->calls > 0 ? place->lane->source->counters : NULL;
}

static int put_counters(const struct place *place, struct sp_sink *sink)
{
    const struct sp_numbered_lane *lane = place->lane;
    const struct sp_counter_set *set = counted_set(place);
    for (size_t i = 0; set && i < set->counter_count; i++)
        if (put_value(place, sink, lane->counters[i], place->path->counts[i]) < 0)
            return -1;
    if (place->index != lane->source->root)
        return 0;
    const struct sp_rank *rank = place->numbered->rank;
    if (put_value(place, sink, lane->resources[SP_CPU_TIME], (double)rank->cpu_time_ns / 1e9) < 0)
        return -1;
    return put_value(place, sink, lane->resources[SP_PEAK_RSS], (double)rank->peak_rss_bytes);
}

static int put_metrics(const struct place *place, struct sp_sink *sink)
{
    const struct sp_counter_set *set = counted_set(place);
    double seconds = (double)place->path->counted_ns / 1e9;
    for (size_t i = 0; set && i < set->metric_count; i++) {
        struct sp_error ignored; /* a group's formulas are checked when it is loaded */
        double value;
        if (sp_formula_evaluate(set->metrics[i].formula, set, place->path->counts, seconds, &value,
                                &ignored) == 0 &&
            put_value(place, sink, place->lane->metrics[i], value) < 0)
            return -1;
    }
    return 0;
}

int sp_produce_stats(const struct sp_numbered_rank *numbered, struct sp_sink *sink,
                     struct sp_error *error)
{
    (void)error;
    return for_each_path(numbered, sink, put_stats);
}

int sp_produce_counters(const struct sp_numbered_rank *numbered, struct sp_sink *sink,
                        struct sp_error *error)
{
    (void)error;
    return for_each_path(numbered, sink, put_counters);
}

int sp_produce_metrics(const struct sp_numbered_rank *numbered, struct sp_sink *sink,
                       struct sp_error *error)
{
    (void)error;
    return for_each_path(numbered, sink, put_metrics);
}

int sp_produce_annotations(const struct sp_numbered_rank *numbered, struct sp_sink *sink,
                           struct sp_error *error)
{
    (void)error;
    for (size_t i = 0; i < numbered->rank->lane_count; i++) {
        const struct sp_numbered_lane *lane = &numbered->lanes[i];
        for (size_t at = 0; lane->events.count > 0 && at < lane->source->annotation_count; at++) {
            const struct sp_annotation *annotation = &lane->source->annotations[at];
            struct sp_annotation_row row = {
                numbered->rank->rank, lane->number,
                annotation->path < 0 ? -1 : lane->paths[annotation->path],
                lane->annotation_texts[at], annotation->start_ns - numbered->origin_ns};
            if (sp_put_row(sink, &row, sizeof row) < 0)
                return -1;
        }
    }
    return 0;
}
