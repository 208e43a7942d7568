/* The tables of --memory. */
#ifndef SP_WRITER_MEMORY_ROWS_H
#define SP_WRITER_MEMORY_ROWS_H

#include "mpi/writer/collect/numbered_rank.h"

struct __attribute__((packed)) sp_memory_row {
    int32_t rank, lane, path, stack;
    int64_t process, allocated_bytes, allocations, peak_bytes, at_peak_bytes;
    int64_t unfreed_bytes, unfreed_error_bytes, growth_steps, growth_start_ns, growth_end_ns;
};

struct __attribute__((packed)) sp_memory_peak_row {
    int32_t rank, frame, region;
    int64_t process, peak_bytes;
};

struct __attribute__((packed)) sp_memory_process_row {
    int32_t rank, pid, is_rank, has_ended;
    int64_t process, peak_bytes, at_ns, unfreed_bytes, interval_bytes;
};

struct __attribute__((packed)) sp_memory_point_row {
    int32_t rank;
    int64_t process, at_ns, rss_bytes, live_bytes;
};

/* Once the stacks have names: fills the rank's `memory_peaks`. Fails for lack of memory. */
int sp_name_memory_peaks(struct sp_numbered_rank *numbered, struct sp_catalog *catalog);

void sp_renumber_memory_peaks(struct sp_numbered_rank *numbered,
                              const struct sp_renumbering *to_team);

int sp_produce_memory(const struct sp_numbered_rank *numbered, struct sp_sink *sink,
                      struct sp_error *error);
int sp_produce_memory_peaks(const struct sp_numbered_rank *numbered, struct sp_sink *sink,
                            struct sp_error *error);
int sp_produce_memory_processes(const struct sp_numbered_rank *numbered, struct sp_sink *sink,
                                struct sp_error *error);
int sp_produce_memory_timeline(const struct sp_numbered_rank *numbered, struct sp_sink *sink,
                               struct sp_error *error);

#endif
