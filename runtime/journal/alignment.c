#include "runtime/journal/alignment.h"

#include <math.h>

/* No working clock is this far off, so such samples are damaged, or span a suspended node. */
#define ABSURD_DRIFT 0.25

static double distance(int64_t from_ns, int64_t to_ns)
{
    return (double)to_ns - (double)from_ns;
}

static double larger(double a, double b)
{
    return a > b ? a : b;
}

struct sp_alignment sp_alignment_fit(const struct sp_offset_sample *samples, int count,
                                     double most_drift)
{
    struct sp_offset_sample first = samples[0];
    struct sp_offset_sample last = samples[count - 1];
    double span = distance(first.local_ns, last.local_ns);
    double change = (double)(last.offset_ns - first.offset_ns);
    double doubt = (double)first.error_ns + (double)last.error_ns;
    bool tells_drift = doubt < most_drift * span || doubt < fabs(change);
    if (tells_drift && fabs(change) < ABSURD_DRIFT * span)
        return (struct sp_alignment){first, last, change / span, doubt / span, count};
    struct sp_offset_sample best = first.error_ns <= last.error_ns ? first : last;
    if (tells_drift)
        best.error_ns = (int64_t)(fabs(change) + doubt);
    return (struct sp_alignment){best, best, 0, most_drift, count};
}

int64_t sp_alignment_apply(const struct sp_alignment *alignment, int64_t local_ns)
{
    double gain = alignment->drift * distance(alignment->first.local_ns, local_ns);
    return local_ns + alignment->first.offset_ns + (int64_t)gain;
}

/* Between the samples the line is no worse than they are. Outside, it gets worse with distance. */
int64_t sp_alignment_error(const struct sp_alignment *alignment, int64_t from_ns, int64_t to_ns)
{
    if (alignment->sample_count == 0)
        return -1;
    double before = larger(0, distance(from_ns, alignment->first.local_ns));
    double after = larger(0, distance(alignment->last.local_ns, to_ns));
    double error = larger((double)alignment->first.error_ns + alignment->drift_error * before,
                          (double)alignment->last.error_ns + alignment->drift_error * after);
    return error < 0x1p62 ? (int64_t)error + 1 : INT64_C(1) << 62;
}
