/* Puts a node's monotonic clock on the job's time axis. Thread-safe.
 *
 * The map is the straight line through two comparisons with rank 0's clock. Between them it is no
 * worse than they are, and outside them the bound grows with the distance. The bound assumes that
 * clocks tick steadily: a cycle counter follows its crystal's temperature, and NTP bends the
 * monotonic clock, through which a child process takes over its rank's line. */
#ifndef SP_JOURNAL_ALIGNMENT_H
#define SP_JOURNAL_ALIGNMENT_H

#include <stdbool.h>
#include <stdint.h>

/* The job's time was `offset_ns` ahead of the node's at `local_ns`, give or take `error_ns`. */
struct sp_offset_sample {
    int64_t local_ns, offset_ns, error_ns;
};

/* A straight line through `first`. With only first.offset_ns set, it is the wall clock. */
struct sp_alignment {
    struct sp_offset_sample first, last;
    double drift;       /* nanoseconds that the offset gains in each of the node's */
    double drift_error; /* how wrong that may be */
    int sample_count;
};

/* From one or two samples, in the order of time. Where they are too close together to tell the
 * drift, it is taken as 0, give or take `most_drift`. */
struct sp_alignment sp_alignment_fit(const struct sp_offset_sample *samples, int count,
                                     double most_drift);

int64_t sp_alignment_apply(const struct sp_alignment *alignment, int64_t local_ns);

/* How wrong any result for this span of the node's time may be; -1 without samples. */
int64_t sp_alignment_error(const struct sp_alignment *alignment, int64_t from_ns, int64_t to_ns);

#endif
