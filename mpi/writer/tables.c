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

/* One to ten fields of a row, as columns of the same names. */
#define COLUMNS(row, ...)                                                                          \
    PICK(__VA_ARGS__, C10, C9, C8, C7, C6, C5, C4, C3, C2, C1, 0)(row, __VA_ARGS__)
#define PICK(a, b, c, d, e, f, g, h, i, j, chosen, ...) chosen
#define C1(row, field) NAMED(#field, row, field)
#define C2(row, field, ...) C1(row, field), C1(row, __VA_ARGS__)
#define C3(row, field, ...) C1(row, field), C2(row, __VA_ARGS__)
#define C4(row, field, ...) C1(row, field), C3(row, __VA_ARGS__)
#define C5(row, field, ...) C1(row, field), C4(row, __VA_ARGS__)
#define C6(row, field, ...) C1(row, field), C5(row, __VA_ARGS__)
#define C7(row, field, ...) C1(row, field), C6(row, __VA_ARGS__)
#define C8(row, field, ...) C1(row, field), C7(row, __VA_ARGS__)
#define C9(row, field, ...) C1(row, field), C8(row, __VA_ARGS__)
#define C10(row, field, ...) C1(row, field), C9(row, __VA_ARGS__)

static const struct sp_column events[] = {COLUMNS(sp_event, start_ns, duration_ns, path), {0}};

static const struct sp_column stats[] = {COLUMNS(sp_stats_row, rank, lane, path, calls, open_calls,
                                                 total_ns, self_ns, min_ns, max_ns, open_since_ns),
                                         {0}};

static const struct sp_column counters[] = {COLUMNS(sp_value_row, rank, lane, path),
                                            NAMED("counter", sp_value_row, name),
                                            COLUMNS(sp_value_row, value),
                                            {0}};

static const struct sp_column metrics[] = {COLUMNS(sp_value_row, rank, lane, path),
                                           NAMED("metric", sp_value_row, name),
                                           COLUMNS(sp_value_row, value),
                                           {0}};

static const struct sp_column lines[] = {COLUMNS(sp_line_row, rank, source_line, hits, time_ns),
                                         {0}};

static const struct sp_column source_lines[] = {
    COLUMNS(sp_source_line, region, file, function, first_line, line, text), {0}};

static const struct sp_column samples[] = {
    COLUMNS(sp_sample_row, rank, lane, path, stack, samples, python_ns, native_ns, system_ns), {0}};

static const struct sp_column frames[] = {
    COLUMNS(sp_frame_row, function, file, line, module, kind, own, text), {0}};

static const struct sp_column stacks[] = {COLUMNS(sp_stack_row, parent, frame), {0}};

static const struct sp_column messages[] = {
    COLUMNS(sp_message_row, rank, lane, path, end_path),
    {"kind", SP_KIND_OF_MESSAGE, offsetof(struct sp_message_row, kind)},
    COLUMNS(sp_message_row, peer, tag, communicator, bytes, posted_ns, start_ns, end_ns),
    {0}};

#define VOLUME(prefix, kind)                                                                       \
    NAMED(prefix "_messages", sp_mpi_stats_row, volumes[kind].messages),                           \
        NAMED(prefix "_bytes", sp_mpi_stats_row, volumes[kind].bytes)

static const struct sp_column mpi_stats[] = {COLUMNS(sp_mpi_stats_row, rank, lane, path),
                                             VOLUME("sent", SP_MESSAGE_SEND),
                                             VOLUME("received", SP_MESSAGE_RECEIVE),
                                             VOLUME("collective", SP_MESSAGE_COLLECTIVE),
                                             VOLUME("put", SP_MESSAGE_PUT),
                                             VOLUME("get", SP_MESSAGE_GET),
                                             VOLUME("read", SP_MESSAGE_READ),
                                             VOLUME("written", SP_MESSAGE_WRITE),
                                             COLUMNS(sp_mpi_stats_row, empty_polls),
                                             {0}};

static const struct sp_column message_matrix[] = {
    COLUMNS(sp_matrix_row, sender, receiver, messages, bytes), {0}};

static const struct sp_column message_sizes[] = {
    COLUMNS(sp_size_row, rank, min_bytes, max_bytes, messages), {0}};

static const struct sp_column annotations[] = {
    COLUMNS(sp_annotation_row, rank, lane, path, text, start_ns), {0}};

static const struct sp_column annotation_texts[] = {COLUMNS(sp_text_row, text), {0}};

static const struct sp_column communicators[] = {COLUMNS(sp_communicator_info, size, name, ranks),
                                                 {0}};

static const struct sp_column regions[] = {
    COLUMNS(sp_region_info, name, tags, file, line, source, category), {0}};

static const struct sp_column paths[] = {COLUMNS(sp_path_key, parent, region), {0}};

static const struct sp_column rank_info[] = {
    COLUMNS(sp_rank_row, host, cpus, status, dropped_events, dropped_messages, unmatched_ends,
            overflow_calls, pinning, cpu_model, exit_status),
    COLUMNS(sp_rank_row, signal, start_ns, end_ns, clock_error_ns, cpu_time_ns, peak_rss_bytes,
            startup_ns, main_cpu_ns, cpu_wait_ns, off_ns),
    COLUMNS(sp_rank_row, node_cpus, numa_nodes),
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
    {0}};

static const struct sp_column lanes[] = {COLUMNS(sp_lane_row, rank, kind, name, pid, tid),
                                         NAMED("first_event", sp_lane_row, events.first),
                                         NAMED("event_count", sp_lane_row, events.count),
                                         COLUMNS(sp_lane_row, on_main_thread, hides_awaits),
                                         NAMED("start_ns", sp_lane_row, activity.start_ns),
                                         NAMED("end_ns", sp_lane_row, activity.end_ns),
                                         NAMED("cpu_ns", sp_lane_row, activity.cpu_ns),
                                         NAMED("ident", sp_lane_row, activity.ident),
                                         NAMED("daemon", sp_lane_row, activity.is_daemon),
                                         NAMED("coroutine", sp_lane_row, activity.coroutine),
                                         NAMED("steps", sp_lane_row, activity.steps),
                                         NAMED("running_ns", sp_lane_row, activity.running_ns),
                                         NAMED("awaiting_ns", sp_lane_row, activity.awaiting_ns),
                                         {0}};

static const struct sp_column counter_names[] = {COLUMNS(sp_name_row, name, group, backend, scope),
                                                 NAMED("symbol", sp_name_row, definition),
                                                 {0}};

static const struct sp_column metric_names[] = {COLUMNS(sp_name_row, name, group, backend, scope),
                                                NAMED("formula", sp_name_row, definition),
                                                {0}};

static const struct sp_column constants[] = {
    COLUMNS(sp_constant_row, group, backend, symbol, value), {0}};

static const struct sp_column notes[] = {COLUMNS(sp_note_row, rank, text), {0}};

static const struct sp_column properties[] = {COLUMNS(sp_property, key, value), {0}};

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
