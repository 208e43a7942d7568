/* What a rank's journals hold of GPUs. It extends rank.h, on the same terms. */
#ifndef SP_JOURNAL_GPU_H
#define SP_JOURNAL_GPU_H

#include "runtime/journal/events.h"
#include "runtime/journal/gpu_format.h"
#include "runtime/journal/snapshot.h"

/* What is not known is -1. */
struct sp_gpu_device {
    int32_t rank, device;
    const char *name, *uuid;
    int64_t memory_bytes, readings;
    double utilization; /* percent */
    int64_t peak_device_bytes, peak_process_bytes;
};

struct sp_gpu_sample {
    int32_t device;
    int64_t start_ns;
    struct sp_gpu_usage usage;
};

/* A lane of a journal. */
struct sp_gpu_lane {
    size_t index;        /* in the rank */
    uint32_t node_count; /* 0 if the rank lacks it */
};

/* Of one journal. */
struct sp_gpu_journal {
    struct sp_gpu_journal *next;
    uint32_t causes;
    struct sp_gpu_total_block *totals;
    size_t total_count;
    struct sp_gpu_device *devices;
    size_t device_count;
    struct sp_gpu_sample *samples;
    size_t sample_count;
    uint64_t time_count;

    struct sp_time_scale scale;
    const char *file;
    uint64_t *chunks; /* offsets in the file */
    size_t chunk_count;
    struct sp_gpu_time *window;
    size_t window_count;
    struct sp_gpu_lane *lanes; /* by id */
    size_t lane_count;
};

/* Adds what the snapshot has on GPUs to the rank. `events_file` is NULL to leave out single
 * calls. The snapshot's lanes must be among the rank's last, from `first_lane` on. */
void sp_gpu_journal_read(struct sp_snapshot *snapshot, const struct sp_time_scale *scale,
                         const char *events_file, struct sp_rank *rank, size_t first_lane,
                         struct sp_pool *kept);

/* Call once the rank's lanes have their final order. */
void sp_gpu_number_lanes(struct sp_rank *rank);

/* In percent, or -1. */
static inline double sp_gpu_utilization(const struct sp_gpu_usage *usage)
{
    return usage->readings > 0 ? (double)usage->percent_sum / (double)usage->readings : -1;
}

/* Stores sentences on what a rank that was to time GPUs lacks, and returns their number. */
size_t sp_gpu_explain(const struct sp_rank *rank, const char *notes[SP_GPU_CAUSES]);

typedef int sp_gpu_time_visitor(const struct sp_gpu_time *time, void *context);

/* Visits the first `count` of its time_count times, as sp_messages_visit() does. */
int sp_gpu_times_visit(const struct sp_gpu_journal *journal, uint64_t count,
                       sp_gpu_time_visitor *visitor, void *context, struct sp_error *error);

#endif
