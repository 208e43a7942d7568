/* Finds how one journal's ticks turn into the job's time. Thread-safe. */
#ifndef SP_JOURNAL_CALIBRATION_H
#define SP_JOURNAL_CALIBRATION_H

#include "runtime/journal/alignment.h"
#include "runtime/journal/events.h"
#include "runtime/journal/snapshot.h"

struct sp_calibration {
    struct sp_time_scale scale; /* through the journal's first and last reading of both clocks */
    int64_t last_ns;            /* that last reading, in the job's time */
};

/* `alignment` is the rank's. It is first replaced if `is_rank` and the journal has comparisons. */
struct sp_calibration sp_calibrate(const struct sp_snapshot *snapshot, bool is_rank,
                                   struct sp_alignment *alignment);

#endif
