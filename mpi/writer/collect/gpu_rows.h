/* The rows of the tables on GPUs. Not collective. */
#ifndef SP_WRITER_GPU_ROWS_H
#define SP_WRITER_GPU_ROWS_H

#include "mpi/writer/collect/part.h"
#include "runtime/journal/gpu.h"

struct __attribute__((packed)) sp_gpu_stats_row {
    int32_t rank, lane, path, device;
    int64_t calls, total_ns, min_ns, max_ns;
};

struct __attribute__((packed)) sp_gpu_event_row {
    int32_t rank, lane, path, device;
    int64_t start_ns, gpu_ns;
};

static_assert(sizeof(struct sp_gpu_event_row) == SP_FILE_GPU_TIME_SIZE, "--max-size counts on it");

struct __attribute__((packed)) sp_gpu_sample_row {
    int32_t rank, device;
    int64_t start_ns;
    double utilization;
    int64_t device_bytes, process_bytes;
};

/* How many single calls have a GPU time in the rank's journals. */
uint64_t sp_count_gpu_times(const struct sp_rank *rank);

/* As struct sp_table describes them. */
int sp_produce_gpu_stats(const struct sp_part *part, struct sp_sink *sink, struct sp_error *error);
int sp_produce_gpu_events(const struct sp_part *part, struct sp_sink *sink, struct sp_error *error);
int sp_produce_gpu_samples(const struct sp_part *part, struct sp_sink *sink,
                           struct sp_error *error);

#endif
