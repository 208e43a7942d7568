#include "runtime/lifecycle/time_axis.h"

#include <pthread.h>
#include <unistd.h>

#include "runtime/record/clock.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sp_clock_comparison latest;
static bool has_rank_0_clock;
static _Atomic pid_t measurer; /* a forked child may find the lock taken for good */

/* Read once, since the wall clock may be set while the job runs. */
static int64_t first_wall_offset(void)
{
    static _Atomic int64_t offset_ns;
    if (!offset_ns)
        offset_ns = sp_clock_wall_offset();
    return offset_ns;
}

/* The error marks a comparison as complete, so it is stored last. */
static void store_latest(struct sp_recording *recording, enum sp_comparison_slot slot)
{
    struct sp_journal_header *header = recording->store.header;
    struct sp_clock_comparison *stored = &header->comparisons[slot];
    if (has_rank_0_clock)
        header->flags |= SP_JOURNAL_RANK_0_CLOCK;
    stored->error_ns = 0;
    atomic_thread_fence(memory_order_release);
    stored->point = latest.point;
    stored->offset_ns = latest.offset_ns;
    atomic_thread_fence(memory_order_release);
    stored->error_ns = latest.error_ns;
}

void sp_time_axis_recall(struct sp_recording *recording)
{
    if (measurer != getpid() || recording->store.header->comparisons[SP_FIRST_COMPARISON].error_ns)
        return;
    pthread_mutex_lock(&lock);
    store_latest(recording, SP_FIRST_COMPARISON);
    pthread_mutex_unlock(&lock);
}

bool sp_time_axis_measure(const struct sp_mpi_plugin *mpi, struct sp_recording *recording,
                          enum sp_comparison_slot slot, const void *communicator)
{
    struct sp_clock_offset offset;
    struct sp_clock_point point;
    if (!mpi->compare_clocks(communicator, first_wall_offset(), &offset))
        return false;
    sp_clock_mark(&point);
    offset = sp_clock_offset_at(offset, point.monotonic_ns);
    int64_t half = (offset.most_ns - offset.least_ns + 1) / 2;

    pthread_mutex_lock(&lock);
    latest =
        (struct sp_clock_comparison){point, offset.least_ns + half, half + SP_CLOCK_POINT_ERROR_NS};
    has_rank_0_clock = offset.is_rank_0_clock;
    measurer = getpid();
    store_latest(recording, slot);
    pthread_mutex_unlock(&lock);
    return true;
}
