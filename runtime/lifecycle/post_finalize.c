#include "runtime/life/aftermath.h"

#include <unistd.h>

#include "runtime/base/process.h"
#include "runtime/base/times.h"
#include "runtime/hooks.h"
#include "runtime/record/shelter.h"
#include "runtime/run/marks.h"
#include "runtime/run/observations.h"

static struct {
    pid_t pid;
    int64_t finalizing_ns, finalized_ns;
    int64_t cpu_wait_ns; /* by then */
} aftermath;

void sp_aftermath_expect(void)
{
    aftermath.finalizing_ns = sp_clock_ns(CLOCK_MONOTONIC);
}

void sp_hook_mpi_finalized(void)
{
    struct sp_shelter shelter = sp_shelter_enter();
    aftermath.pid = getpid();
    aftermath.finalized_ns = sp_clock_ns(CLOCK_MONOTONIC);
    aftermath.cpu_wait_ns = sp_process_schedule().wait_ns;
    sp_shelter_leave(shelter);
}

/* On a crowded node, merely exiting takes long. The wait for a CPU shows part of that, and the time
 * that MPI_Finalize took shows the rest. */
static bool is_long(int64_t start_ns)
{
    int64_t waited_ns = sp_process_schedule().wait_ns - aftermath.cpu_wait_ns;
    int64_t since_ns = sp_clock_ns(CLOCK_MONOTONIC) - aftermath.finalized_ns - waited_ns;
    return since_ns > 250000000 && since_ns > (aftermath.finalized_ns - start_ns) / 100 &&
           since_ns > aftermath.finalized_ns - aftermath.finalizing_ns;
}

static int64_t peak_memory(const struct sp_observations *seen)
{
    int64_t own = sp_process_peak_rss_bytes();
    return own > seen->peak_memory_bytes ? own : seen->peak_memory_bytes;
}

/* It goes into a file, since the process that ends the rank may be a wrapper. */
void sp_aftermath_note_write(const struct sp_member *member)
{
    struct sp_observations seen = sp_observations_read(&member->folder, member->job.rank);
    int64_t peak = peak_memory(&seen);
    sp_observations_store(&member->folder, member->job.rank, &peak, sizeof peak,
                          offsetof(struct sp_observations, written_peak_bytes));
}

static bool has_grown(const struct sp_member *member)
{
    enum { SLIGHT_BYTES = 8 << 20 };
    struct sp_observations seen = sp_observations_read(&member->folder, member->job.rank);
    int64_t written = seen.written_peak_bytes;
    return written > 0 && peak_memory(&seen) - written > SLIGHT_BYTES + written / 100;
}

void sp_aftermath_note_work(const struct sp_member *member)
{
    struct sp_journal_header *header = member->channel.recording->store.header;
    if (header->state == SP_JOURNAL_CHECKPOINT)
        header->state = SP_JOURNAL_RECORDING;
    if (sp_member_was_written(member))
        sp_run_mark(&member->folder, SP_MARK_LATE);
}

void sp_aftermath_conclude(const struct sp_member *member, int exit_status)
{
    bool has_finalized = aftermath.pid == getpid();
    bool has_news = (has_finalized || member->is_opener) && (exit_status != 0 || has_grown(member));
    if (has_news || (has_finalized && is_long(member->origin.clock.monotonic_ns)))
        sp_aftermath_note_work(member);
}
