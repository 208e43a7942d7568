#include "runtime/life/aftermath.h"

#include <unistd.h>

#include "runtime/base/process.h"
#include "runtime/base/times.h"
#include "runtime/hooks.h"
#include "runtime/record/shelter.h"
#include "runtime/run/marks.h"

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
    bool has_failed = exit_status != 0 && (has_finalized || member->is_opener);
    if (has_failed || (has_finalized && is_long(member->origin.clock.monotonic_ns)))
        sp_aftermath_note_work(member);
}
