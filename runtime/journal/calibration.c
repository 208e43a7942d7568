#include "runtime/journal/calibration.h"

static void keep_later_point(struct sp_clock_point *latest, const struct sp_clock_point *point,
                             const struct sp_clock_point *first)
{
    if (point->monotonic_ns <= latest->monotonic_ns || point->ticks <= first->ticks ||
        point->monotonic_ns > INT64_C(1) << 60)
        return;
    /* No clock is slower than 1 MHz or faster than 100 GHz; such a point is damaged. */
    double ns_per_tick = ((double)point->monotonic_ns - (double)first->monotonic_ns) /
                         (double)(point->ticks - first->ticks);
    if (ns_per_tick > 0.01 && ns_per_tick < 1000)
        *latest = *point;
}

static bool is_sound(const struct sp_clock_comparison *comparison)
{
    const int64_t most = INT64_C(1) << 60;
    return comparison->error_ns > 0 && comparison->error_ns < most &&
           comparison->point.monotonic_ns >= 0 && comparison->point.monotonic_ns < most &&
           comparison->offset_ns > -most && comparison->offset_ns < 4 * most;
}

/* The offsets are taken from `local`, the line that the ticks go through, and not from the
 * monotonic clock, which NTP bends. `baseline_ns` is the time over which that line was measured. */
static void align(const struct sp_journal_header *header, const struct sp_time_scale *local,
                  int64_t baseline_ns, struct sp_alignment *alignment)
{
    const double slew = 1e-6; /* of one node's monotonic clock against its ticks */
    struct sp_offset_sample samples[SP_COMPARISONS];
    int count = 0;
    for (int i = 0; i < SP_COMPARISONS; i++) {
        const struct sp_clock_comparison *comparison = &header->comparisons[i];
        int64_t ns = sp_scale_instant(local, comparison->point.ticks);
        if (is_sound(comparison))
            samples[count++] = (struct sp_offset_sample){
                ns, comparison->point.monotonic_ns - ns + comparison->offset_ns,
                comparison->error_ns};
    }
    double most_drift = (header->flags & SP_JOURNAL_RANK_0_CLOCK ? slew : SP_MOST_DRIFT) +
                        2.0 * SP_CLOCK_POINT_ERROR_NS / (double)(baseline_ns > 1 ? baseline_ns : 1);
    if (count > 0)
        *alignment = sp_alignment_fit(samples, count, most_drift);
}

struct sp_calibration sp_calibrate(const struct sp_snapshot *snapshot, bool is_rank,
                                   struct sp_alignment *alignment)
{
    const struct sp_journal_header *header = &snapshot->header;
    const struct sp_clock_point *first = &header->first;
    struct sp_clock_point latest = *first;
    keep_later_point(&latest, &header->ready, first);
    keep_later_point(&latest, &header->end, first);
    if (is_sound(&header->comparisons[SP_FIRST_COMPARISON]))
        keep_later_point(&latest, &header->comparisons[SP_FIRST_COMPARISON].point, first);
    for (size_t i = 0; i < snapshot->lane_count; i++)
        if (snapshot->lanes[i].block)
            keep_later_point(&latest, &snapshot->lanes[i].block->latest, first);
    uint64_t ticks = latest.ticks - first->ticks;
    int64_t baseline_ns = latest.monotonic_ns - first->monotonic_ns;
    struct sp_time_scale local = {first->ticks, first->monotonic_ns,
                                  ticks ? (double)baseline_ns / (double)ticks : 1};
    if (is_rank)
        align(header, &local, baseline_ns, alignment);
    return (struct sp_calibration){.scale = {first->ticks,
                                             sp_alignment_apply(alignment, first->monotonic_ns),
                                             local.ns_per_tick * (1 + alignment->drift)},
                                   .last_ns = sp_alignment_apply(alignment, latest.monotonic_ns)};
}
