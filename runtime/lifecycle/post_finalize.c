#include "runtime/lifecycle/post_finalize.h"

#include <unistd.h>

#include "runtime/base/process.h"
#include "runtime/base/times.h"
#include "runtime/hooks.h"
#include "runtime/own_work.h"
#include "runtime/run/marks.h"
#include "runtime/run/observations.h"

static struct {
    pid_t pid;
    int64_t finalizing_ns, finalized_ns;
    int64_t cpu_wait_ns; /* by then */
} post_finalize;

void sp_post_finalize_expect(void)
{
    post_finalize.finalizing_ns = sp_clock_ns(CLOCK_MONOTONIC);
}

void sp_hook_mpi_finalized(void)
{
    SP_OWN_WORK_SCOPE;
    post_finalize.pid = getpid();
    post_finalize.finalized_ns = sp_clock_ns(CLOCK_MONOTONIC);
    post_finalize.cpu_wait_ns = sp_process_schedule().wait_ns;
}

/* On a crowded node, merely exiting takes long. The wait for a CPU shows part of that, and the time
 * that MPI_Finalize took shows the rest. */
static bool is_long(int64_t start_ns)
{
    int64_t waited_ns = sp_process_schedule().wait_ns - post_finalize.cpu_wait_ns;
    int64_t since_ns = sp_clock_ns(CLOCK_MONOTONIC) - post_finalize.finalized_ns - waited_ns;
    return since_ns > 250000000 && since_ns > (post_finalize.finalized_ns - start_ns) / 100 &&
           since_ns > post_finalize.finalized_ns - post_finalize.finalizing_ns;
}

static int64_t peak_memory(const struct sp_observations *seen)
{
    int64_t own = sp_process_peak_rss_bytes();
    return own > seen->peak_memory_bytes ? own : seen->peak_memory_bytes;
}

/* It goes into a file, since the process that ends the rank may be a wrapper. */
void sp_post_finalize_note_write(const struct sp_participant *participant)
{
    struct sp_observations seen = sp_observations_read(&participant->folder, participant->job.rank);
    int64_t peak = peak_memory(&seen);
    sp_observations_store(&participant->folder, participant->job.rank, &peak, sizeof peak,
                          offsetof(struct sp_observations, written_peak_bytes));
}

static bool has_grown(const struct sp_participant *participant)
{
    enum { SLIGHT_BYTES = 8 << 20 };
    struct sp_observations seen = sp_observations_read(&participant->folder, participant->job.rank);
    int64_t written = seen.written_peak_bytes;
    return written > 0 && peak_memory(&seen) - written > SLIGHT_BYTES + written / 100;
}

void sp_post_finalize_note_work(const struct sp_participant *participant)
{
    struct sp_journal_header *header = participant->channel.recording->store.header;
    if (header->state == SP_JOURNAL_CHECKPOINT)
        header->state = SP_JOURNAL_RECORDING;
    if (sp_participant_was_written(participant))
        sp_run_mark(&participant->folder, SP_MARK_LATE);
}

void sp_post_finalize_conclude(const struct sp_participant *participant, int exit_status)
{
    bool has_finalized = post_finalize.pid == getpid();
    bool has_news =
        (has_finalized || participant->is_opener) && (exit_status != 0 || has_grown(participant));
    if (has_news || (has_finalized && is_long(participant->origin.clock.monotonic_ns)))
        sp_post_finalize_note_work(participant);
}
