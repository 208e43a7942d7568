#include "mpi/writer/tables.h"

#include "mpi/writer/collect/catalog.h"
#include "mpi/writer/collect/frames.h"
#include "mpi/writer/collect/line_rows.h"
#include "mpi/writer/collect/rows.h"
#include "mpi/writer/collect/sample_rows.h"
#include "runtime/journal/rank.h"

#define TYPE_OF(value)                                                                             \
    _Generic(value, int32_t : SP_INT32, int64_t : SP_INT64, double : SP_FLOAT64,                   \
             const char * : SP_TEXT)
#define NAMED(name, row, field)                                                                    \
    {                                                                                              \
        name, TYPE_OF(((struct row *)0)->field), offsetof(struct row, field)                       \
    }
#define COLUMN(row, field) NAMED(#field, row, field)

static const struct sp_column events[] = {
    COLUMN(sp_event, start_ns),
    COLUMN(sp_event, duration_ns),
    COLUMN(sp_event, path),
    {0},
};

static const struct sp_column stats[] = {
    COLUMN(sp_stats_row, rank),
    COLUMN(sp_stats_row, lane),
    COLUMN(sp_stats_row, path),
    COLUMN(sp_stats_row, calls),
    COLUMN(sp_stats_row, open_calls),
    COLUMN(sp_stats_row, total_ns),
    COLUMN(sp_stats_row, self_ns),
    COLUMN(sp_stats_row, min_ns),
    COLUMN(sp_stats_row, max_ns),
    COLUMN(sp_stats_row, open_since_ns),
    {0},
};

static const struct sp_column counters[] = {
    COLUMN(sp_value_row, rank),           COLUMN(sp_value_row, lane),  COLUMN(sp_value_row, path),
    NAMED("counter", sp_value_row, name), COLUMN(sp_value_row, value), {0},
};

static const struct sp_column metrics[] = {
    COLUMN(sp_value_row, rank),          COLUMN(sp_value_row, lane),  COLUMN(sp_value_row, path),
    NAMED("metric", sp_value_row, name), COLUMN(sp_value_row, value), {0},
};

static const struct sp_column lines[] = {
    COLUMN(sp_line_row, rank),
    COLUMN(sp_line_row, source_line),
    COLUMN(sp_line_row, hits),
    COLUMN(sp_line_row, time_ns),
    {0},
};

static const struct sp_column source_lines[] = {
    COLUMN(sp_source_line, region),
    COLUMN(sp_source_line, file),
    COLUMN(sp_source_line, function),
    COLUMN(sp_source_line, first_line),
    COLUMN(sp_source_line, line),
    COLUMN(sp_source_line, text),
    {0},
};

static const struct sp_column samples[] = {
    COLUMN(sp_sample_row, rank),
    COLUMN(sp_sample_row, lane),
    COLUMN(sp_sample_row, path),
    COLUMN(sp_sample_row, stack),
    COLUMN(sp_sample_row, samples),
    COLUMN(sp_sample_row, python_ns),
    COLUMN(sp_sample_row, native_ns),
    COLUMN(sp_sample_row, system_ns),
    {0},
};

static const struct sp_column frames[] = {
    COLUMN(sp_frame_row, function), COLUMN(sp_frame_row, file),
    COLUMN(sp_frame_row, line),     COLUMN(sp_frame_row, module),
    COLUMN(sp_frame_row, kind),     COLUMN(sp_frame_row, own),
    COLUMN(sp_frame_row, text),     {0},
};

static const struct sp_column stacks[] = {
    COLUMN(sp_stack_row, parent),
    COLUMN(sp_stack_row, frame),
    {0},
};

static const struct sp_column messages[] = {
    COLUMN(sp_message_row, rank),
    COLUMN(sp_message_row, lane),
    COLUMN(sp_message_row, path),
    COLUMN(sp_message_row, end_path),
    {"kind", SP_KIND_OF_MESSAGE, offsetof(struct sp_message_row, kind)},
    COLUMN(sp_message_row, peer),
    COLUMN(sp_message_row, tag),
    COLUMN(sp_message_row, communicator),
    COLUMN(sp_message_row, bytes),
    COLUMN(sp_message_row, posted_ns),
    COLUMN(sp_message_row, start_ns),
    COLUMN(sp_message_row, end_ns),
    {0},
};

#define VOLUME(prefix, kind)                                                                       \
    NAMED(prefix "_messages", sp_mpi_stats_row, volumes[kind].messages),                           \
        NAMED(prefix "_bytes", sp_mpi_stats_row, volumes[kind].bytes)

static const struct sp_column mpi_stats[] = {
    COLUMN(sp_mpi_stats_row, rank),         COLUMN(sp_mpi_stats_row, lane),
    COLUMN(sp_mpi_stats_row, path),         VOLUME("sent", SP_MESSAGE_SEND),
    VOLUME("received", SP_MESSAGE_RECEIVE), VOLUME("collective", SP_MESSAGE_COLLECTIVE),
    VOLUME("put", SP_MESSAGE_PUT),          VOLUME("get", SP_MESSAGE_GET),
    VOLUME("read", SP_MESSAGE_READ),        VOLUME("written", SP_MESSAGE_WRITE),
    COLUMN(sp_mpi_stats_row, empty_polls),  {0},
};

static const struct sp_column message_matrix[] = {
    COLUMN(sp_matrix_row, sender),
    COLUMN(sp_matrix_row, receiver),
    COLUMN(sp_matrix_row, messages),
    COLUMN(sp_matrix_row, bytes),
    {0},
};

static const struct sp_column message_sizes[] = {
    COLUMN(sp_size_row, rank),
    COLUMN(sp_size_row, min_bytes),
    COLUMN(sp_size_row, max_bytes),
    COLUMN(sp_size_row, messages),
    {0},
};

static const struct sp_column annotations[] = {
    COLUMN(sp_annotation_row, rank),     COLUMN(sp_annotation_row, lane),
    COLUMN(sp_annotation_row, path),     COLUMN(sp_annotation_row, text),
    COLUMN(sp_annotation_row, start_ns), {0},
};

static const struct sp_column annotation_texts[] = {COLUMN(sp_text_row, text), {0}};

static const struct sp_column communicators[] = {
    COLUMN(sp_communicator_info, size),
    COLUMN(sp_communicator_info, name),
    COLUMN(sp_communicator_info, ranks),
    {0},
};

static const struct sp_column regions[] = {
    COLUMN(sp_region_info, name),
    COLUMN(sp_region_info, tags),
    COLUMN(sp_region_info, file),
    COLUMN(sp_region_info, line),
    COLUMN(sp_region_info, source),
    COLUMN(sp_region_info, category),
    {0},
};

static const struct sp_column paths[] = {
    COLUMN(sp_path_key, parent),
    COLUMN(sp_path_key, region),
    {0},
};

static const struct sp_column rank_info[] = {
    COLUMN(sp_rank_row, host),
    COLUMN(sp_rank_row, cpus),
    COLUMN(sp_rank_row, status),
    COLUMN(sp_rank_row, dropped_events),
    COLUMN(sp_rank_row, dropped_messages),
    COLUMN(sp_rank_row, unmatched_ends),
    COLUMN(sp_rank_row, overflow_calls),
    COLUMN(sp_rank_row, pinning),
    COLUMN(sp_rank_row, cpu_model),
    COLUMN(sp_rank_row, exit_status),
    COLUMN(sp_rank_row, signal),
    COLUMN(sp_rank_row, start_ns),
    COLUMN(sp_rank_row, end_ns),
    COLUMN(sp_rank_row, clock_error_ns),
    COLUMN(sp_rank_row, cpu_time_ns),
    COLUMN(sp_rank_row, peak_rss_bytes),
    COLUMN(sp_rank_row, startup_ns),
    COLUMN(sp_rank_row, main_cpu_ns),
    COLUMN(sp_rank_row, cpu_wait_ns),
    COLUMN(sp_rank_row, off_ns),
    COLUMN(sp_rank_row, node_cpus),
    COLUMN(sp_rank_row, numa_nodes),
    NAMED("first_event", sp_rank_row, rows[SP_TABLE_EVENTS].first),
    NAMED("event_count", sp_rank_row, rows[SP_TABLE_EVENTS].count),
    NAMED("first_stat", sp_rank_row, rows[SP_TABLE_STATS].first),
    NAMED("stat_count", sp_rank_row, rows[SP_TABLE_STATS].count),
    NAMED("first_counter", sp_rank_row, rows[SP_TABLE_COUNTERS].first),
    NAMED("counter_count", sp_rank_row, rows[SP_TABLE_COUNTERS].count),
    NAMED("first_metric", sp_rank_row, rows[SP_TABLE_METRICS].first),
    NAMED("metric_count", sp_rank_row, rows[SP_TABLE_METRICS].count),
    NAMED("first_message", sp_rank_row, rows[SP_TABLE_MESSAGES].first),
    NAMED("message_count", sp_rank_row, rows[SP_TABLE_MESSAGES].count),
    {0},
};

static const struct sp_column lanes[] = {
    COLUMN(sp_lane_row, rank),
    COLUMN(sp_lane_row, kind),
    COLUMN(sp_lane_row, name),
    COLUMN(sp_lane_row, pid),
    COLUMN(sp_lane_row, tid),
    NAMED("first_event", sp_lane_row, events.first),
    NAMED("event_count", sp_lane_row, events.count),
    COLUMN(sp_lane_row, on_main_thread),
    COLUMN(sp_lane_row, hides_awaits),
    NAMED("start_ns", sp_lane_row, activity.start_ns),
    NAMED("end_ns", sp_lane_row, activity.end_ns),
    NAMED("cpu_ns", sp_lane_row, activity.cpu_ns),
    NAMED("ident", sp_lane_row, activity.ident),
    NAMED("daemon", sp_lane_row, activity.is_daemon),
    NAMED("coroutine", sp_lane_row, activity.coroutine),
    NAMED("steps", sp_lane_row, activity.steps),
    NAMED("running_ns", sp_lane_row, activity.running_ns),
    NAMED("awaiting_ns", sp_lane_row, activity.awaiting_ns),
    {0},
};

static const struct sp_column counter_names[] = {
    COLUMN(sp_name_row, name),
    COLUMN(sp_name_row, group),
    COLUMN(sp_name_row, backend),
    COLUMN(sp_name_row, scope),
    NAMED("symbol", sp_name_row, definition),
    {0},
};

static const struct sp_column metric_names[] = {
    COLUMN(sp_name_row, name),
    COLUMN(sp_name_row, group),
    COLUMN(sp_name_row, backend),
    COLUMN(sp_name_row, scope),
    NAMED("formula", sp_name_row, definition),
    {0},
};

static const struct sp_column constants[] = {
    COLUMN(sp_constant_row, group),
    COLUMN(sp_constant_row, backend),
    COLUMN(sp_constant_row, symbol),
    COLUMN(sp_constant_row, value),
    {0},
};

static const struct sp_column notes[] = {
    COLUMN(sp_note_row, rank),
    COLUMN(sp_note_row, text),
    {0},
};

static const struct sp_column properties[] = {
    COLUMN(sp_property, key),
    COLUMN(sp_property, value),
    {0},
};

#define TABLE(table, row) .name = #table, .columns = (table), .row_size = sizeof(struct row)

const struct sp_table sp_tables[SP_TABLES] = {
    [SP_TABLE_EVENTS] = {TABLE(events, sp_event), .produce = sp_produce_events,
                         .is_timeline = true},
    [SP_TABLE_STATS] = {TABLE(stats, sp_stats_row), .produce = sp_produce_stats},
    [SP_TABLE_COUNTERS] = {TABLE(counters, sp_value_row), .produce = sp_produce_counters},
    [SP_TABLE_METRICS] = {TABLE(metrics, sp_value_row), .produce = sp_produce_metrics},
    [SP_TABLE_LINES] = {TABLE(lines, sp_line_row), .produce = sp_produce_lines},
    [SP_TABLE_SOURCE_LINES] = {TABLE(source_lines, sp_source_line)},
    [SP_TABLE_MESSAGES] = {TABLE(messages, sp_message_row), .produce = sp_produce_messages,
                           .is_timeline = true},
    [SP_TABLE_MPI_STATS] = {TABLE(mpi_stats, sp_mpi_stats_row), .produce = sp_produce_mpi_stats},
    [SP_TABLE_MESSAGE_MATRIX] = {TABLE(message_matrix, sp_matrix_row),
                                 .produce = sp_produce_matrix},
    [SP_TABLE_MESSAGE_SIZES] = {TABLE(message_sizes, sp_size_row), .produce = sp_produce_sizes},
    [SP_TABLE_ANNOTATIONS] = {TABLE(annotations, sp_annotation_row),
                              .produce = sp_produce_annotations},
    [SP_TABLE_ANNOTATION_TEXTS] = {TABLE(annotation_texts, sp_text_row)},
    [SP_TABLE_SAMPLES] = {TABLE(samples, sp_sample_row), .produce = sp_produce_samples},
    [SP_TABLE_FRAMES] = {TABLE(frames, sp_frame_row)},
    [SP_TABLE_STACKS] = {TABLE(stacks, sp_stack_row)},
    [SP_TABLE_REGIONS] = {TABLE(regions, sp_region_info)},
    [SP_TABLE_PATHS] = {TABLE(paths, sp_path_key)},
    [SP_TABLE_RANK_INFO] = {TABLE(rank_info, sp_rank_row)},
    [SP_TABLE_LANES] = {TABLE(lanes, sp_lane_row)},
    [SP_TABLE_COUNTER_NAMES] = {TABLE(counter_names, sp_name_row)},
    [SP_TABLE_METRIC_NAMES] = {TABLE(metric_names, sp_name_row)},
    [SP_TABLE_CONSTANTS] = {TABLE(constants, sp_constant_row)},
    [SP_TABLE_NOTES] = {TABLE(notes, sp_note_row)},
    [SP_TABLE_COMMUNICATORS] = {TABLE(communicators, sp_communicator_info)},
    [SP_TABLE_PROPERTIES] = {TABLE(properties, sp_property)},
};
