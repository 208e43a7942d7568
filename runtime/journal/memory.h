/* What a rank's journals tell of its memory. Sizes are bytes, and instants are the job's time. Not
 * thread-safe. */
#ifndef SP_JOURNAL_MEMORY_H
#define SP_JOURNAL_MEMORY_H

#include "runtime/journal/memory_format.h"
#include "runtime/journal/replay.h"

struct sp_memory_use {
    int32_t site; /* index in the rank */
    int64_t allocated, allocations, peak, at_peak, unfreed, unfreed_error;
    int64_t growth_steps, growth_start_ns, growth_end_ns;
};

/* Of a region, or else of the innermost frame of `stack`, an index in the rank. */
struct sp_memory_peak {
    const struct sp_region_info *region;
    int32_t stack;
    int64_t bytes;
};

/* One program that one process ran. */
struct sp_process_memory {
    int64_t key; /* tells it from the rank's others, also across checkpoints */
    int32_t pid;
    bool is_rank, has_ended;
    int64_t peak, peak_ns, unfreed, longest_interval, lost;
    struct sp_memory_use *uses;
    struct sp_memory_peak *peaks;
    struct sp_resident_point *points; /* in the order of time */
    size_t use_count, peak_count, point_count;
};

/* After sp_replay(). Adds the journal's process to the rank, if it has sampled memory, and moves
 * `end_ns` to its last sign of life. `first_frame` is the rank's first stack frame from it. */
void sp_memory_read(const struct sp_snapshot *snapshot, const struct sp_role *role,
                    size_t first_frame, struct sp_rank *rank, struct sp_pool *kept,
                    int64_t *end_ns);

#endif
