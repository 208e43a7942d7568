/* The file's tables by number, and their rows as the writer holds them. tables.c has the columns.
 */
#ifndef SP_WRITER_ROW_TYPES_H
#define SP_WRITER_ROW_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "mpi/writer/table.h"
#include "runtime/journal/rank.h"

enum sp_table_id {
    /* Shared tables hold only numbers. Every member writes its own ranks' rows. */
    SP_TABLE_EVENTS,
    SP_TABLE_STATS,
    SP_TABLE_COUNTERS,
    SP_TABLE_METRICS,
    SP_VIEWED_TABLES, /* those so far have a view for each rank */
    SP_TABLE_MESSAGES = SP_VIEWED_TABLES,
    SP_TABLE_LINES,
    SP_TABLE_MPI_STATS,
    SP_TABLE_MESSAGE_MATRIX,
    SP_TABLE_MESSAGE_SIZES,
    SP_TABLE_ANNOTATIONS,
    SP_TABLE_SAMPLES,
    SP_SHARED_TABLES,
    /* The index, which member 0 writes. */
    SP_TABLE_REGIONS = SP_SHARED_TABLES,
    SP_TABLE_PATHS,
    SP_TABLE_SOURCE_LINES,
    SP_TABLE_RANK_INFO,
    SP_TABLE_LANES,
    SP_TABLE_COUNTER_NAMES,
    SP_TABLE_METRIC_NAMES,
    SP_TABLE_CONSTANTS,
    SP_TABLE_NOTES,
    SP_TABLE_ANNOTATION_TEXTS,
    SP_TABLE_COMMUNICATORS,
    SP_TABLE_FRAMES,
    SP_TABLE_STACKS,
    /* The first rank's properties, which become attributes of /metadata. */
    SP_TABLE_PROPERTIES,
    SP_TABLES,
    /* The tables of modules follow; see collect/module_tables.h. */
    SP_MAX_TABLES = SP_TABLES + SP_MAX_MODULE_TABLES
};

/* Rows of shared tables are packed, so that HDF5 converts nothing and the write stays collective.
 * Those of /events are struct sp_event. */
struct __attribute__((packed)) sp_stats_row {
    int32_t rank, lane, path;
    int64_t calls, open_calls, total_ns, self_ns, min_ns, max_ns, open_since_ns;
};

struct __attribute__((packed)) sp_value_row {
    int32_t rank, lane, path, name;
    double value;
};

struct __attribute__((packed)) sp_line_row {
    int32_t rank, source_line;
    int64_t hits, time_ns;
};

struct __attribute__((packed)) sp_message_row {
    int32_t rank, lane, path, end_path, kind, peer, tag, communicator;
    int64_t bytes, posted_ns, start_ns, end_ns;
};

static_assert(sizeof(struct sp_message_row) == SP_FILE_MESSAGE_SIZE, "--max-size counts on it");

struct __attribute__((packed)) sp_mpi_stats_row {
    int32_t rank, lane, path;
    struct __attribute__((packed)) {
        int64_t messages, bytes;
    } volumes[SP_MESSAGE_KINDS];
    int64_t empty_polls;
};

struct __attribute__((packed)) sp_matrix_row {
    int32_t sender, receiver;
    int64_t messages, bytes;
};

struct __attribute__((packed)) sp_size_row {
    int32_t rank;
    int64_t min_bytes, max_bytes, messages;
};

struct __attribute__((packed)) sp_annotation_row {
    int32_t rank, lane, path, text;
    int64_t start_ns;
};

struct __attribute__((packed)) sp_sample_row {
    int32_t rank, lane, path, stack;
    int64_t samples, python_ns, native_ns, system_ns;
};

struct sp_stack_row {
    int32_t parent, frame;
};

struct sp_text_row {
    const char *text;
};

struct sp_span {
    int64_t first, count;
};

struct sp_rank_row {
    const char *host, *cpus, *status, *pinning, *cpu_model;
    int64_t dropped_events, dropped_messages, unmatched_ends, overflow_calls;
    int64_t start_ns, end_ns, clock_error_ns, cpu_time_ns, peak_rss_bytes;
    int64_t startup_ns, main_cpu_ns, cpu_wait_ns, off_ns;
    int32_t exit_status, signal, node_cpus, numa_nodes;
    struct sp_span rows[SP_SHARED_TABLES];
    /* Not in the file: */
    int state; /* enum sp_rank_status */
    int64_t calls, open_calls;
    double event_cost_ns;
};

struct sp_lane_row {
    int32_t rank, pid, tid;
    const char *kind, *name;
    struct sp_span events;
    int32_t on_main_thread, hides_awaits;
    struct sp_activity activity;
    int32_t innermost_open; /* a path or -1; not in the file */
};

struct sp_name_row {
    const char *name, *group, *backend, *scope;
    const char *definition; /* a counter's symbol or a metric's formula */
};

struct sp_constant_row {
    const char *group, *backend, *symbol;
    double value;
};

struct sp_note_row {
    int32_t rank;
    const char *text;
};

#endif
