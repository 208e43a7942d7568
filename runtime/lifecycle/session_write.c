#include "runtime/lifecycle/session_write.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/stack.h"
#include "runtime/lifecycle/collective_write.h"
#include "runtime/lifecycle/time_axis.h"
#include "runtime/record/saving.h"
#include "runtime/run/departure.h"
#include "runtime/run/marks.h"
#include "runtime/run/rendezvous.h"

/* Ranks that stayed away from the last run, as in a task farm, are not waited for as long. */
static int grace_ms = SP_GRACE_MS;
enum { SHORT_GRACE_MS = 50 };

static enum sp_collective_result try_collectively(struct sp_participant *participant,
                                                  struct sp_recording *recording, bool is_saved,
                                                  bool quiet, struct sp_rendezvous *rendezvous,
                                                  char file[PATH_MAX])
{
    const struct sp_mpi_plugin *mpi = sp_mpi();
    rendezvous->progress = mpi->progress;
    sp_rendezvous_announce(rendezvous);
    void *communicator = sp_rendezvous_decide(rendezvous) ? mpi->connect() : NULL;
    if (!communicator)
        return SP_COLLECTIVE_FAILED;
    const struct sp_run_folder *folder = &participant->folder;
    struct sp_collective_write write = {participant, recording, communicator, .is_saved = is_saved,
                                        .quiet = quiet};
    enum sp_collective_result result = sp_write_collectively(&write, file);
    if (result == SP_COLLECTIVE_WRITTEN) {
        sp_recording_vacate(recording);
        /* Each removes its own, so that rank 0's share does not grow with the job. */
        sp_run_folder_withdraw(folder, participant->job.rank);
        mpi->all(communicator, true);
        if (participant->job.rank == 0)
            sp_run_folder_remove(folder);
        mpi->all(communicator, true);
    }
    mpi->disconnect(communicator);
    return result;
}

struct unfinished {
    struct sp_run_folder folder;
    int ranks_left;
    pid_t pid;
    struct unfinished *next;
};

static struct unfinished *unfinished_runs;

static void keep_journals(const struct sp_departure *departure)
{
    struct unfinished *run = malloc(sizeof *run);
    if (!run)
        return;
    *run =
        (struct unfinished){*departure->folder, departure->ranks_left, getpid(), unfinished_runs};
    unfinished_runs = run;
}

/* Leaves the write to the last rank out, which may be this one. */
static bool depart(const struct sp_participant *participant, bool waits, bool quiet,
                   struct sp_write_result *result)
{
    const struct sp_run_folder *folder = &participant->folder;
    const struct sp_job *job = &participant->job;
    struct sp_departure departure = {
        .folder = folder, .rank = job->rank, .grace_ms = waits ? grace_ms : 0, .quiet = quiet};
    if (!job->has_launcher)
        sp_run_mark(folder, SP_MARK_CLOSED);
    bool has_departed = sp_depart(&departure) == 0;
    if (departure.ranks_left > 0)
        grace_ms = departure.ranks_left < job->size ? SHORT_GRACE_MS : SP_GRACE_MS;
    result->is_root |= departure.ranks_left == 1;
    if ((result->written = departure.file[0])) {
        memcpy(result->file, departure.file, sizeof result->file);
        if (departure.ranks_left < job->size)
            keep_journals(&departure);
    }
    return has_departed;
}

static int write_or_depart(struct sp_participant *participant, struct sp_recording *recording,
                           unsigned flags, struct sp_write_result *result)
{
    const struct sp_run_folder *folder = &participant->folder;
    const struct sp_job *job = &participant->job;
    bool quiet = folder->options.quiet || (flags & SP_WRITE_QUIET);
    if (recording)
        sp_time_axis_recall(recording);
    bool is_saved = recording && sp_participant_save(participant, recording, false) == 0;
    struct sp_rendezvous rendezvous = {.folder = folder,
                                       .rank = job->rank,
                                       .grace_ms = grace_ms,
                                       .patience_ms = 1000 * folder->options.wait};
    enum sp_collective_result collective = SP_COLLECTIVE_FAILED;
    if (recording && !(flags & SP_WRITE_ALONE) && sp_participant_can_use_mpi(participant) &&
        sp_participant_has_room_for_mpi(participant))
        collective =
            try_collectively(participant, recording, is_saved, quiet, &rendezvous, result->file);
    else if (job->size > 1)
        sp_rendezvous_decline(&rendezvous);
    if (collective == SP_COLLECTIVE_FAILED && is_saved && job->size > job->local_size)
        sp_participant_save(participant, recording, true);
    if (recording)
        sp_recording_vacate(recording);
    if ((result->written = collective != SP_COLLECTIVE_FAILED)) {
        grace_ms = SP_GRACE_MS;
        return SP_OK;
    }

    bool waits = job->has_launcher && !rendezvous.met_absence && !(flags & SP_WRITE_ALONE);
    return depart(participant, waits, quiet, result) && is_saved ? SP_OK : SP_ERR_IO;
}

struct call {
    struct sp_participant *participant;
    struct sp_recording *recording;
    unsigned flags;
    struct sp_write_result *result;
    int status;
};

static void call_write(void *context)
{
    struct call *call = context;
    call->status = write_or_depart(call->participant, call->recording, call->flags, call->result);
}

int sp_session_write(struct sp_participant *participant, struct sp_recording *recording,
                     unsigned flags, struct sp_write_result *result)
{
    struct call call = {participant, recording, flags, result, SP_ERR_IO};
    if (sp_stack_call(SP_STACK_LARGE, call_write, &call) == 0)
        return call.status;
    call.flags |= SP_WRITE_ALONE;
    if (sp_stack_call(SP_STACK_SMALL, call_write, &call) < 0)
        call_write(&call);
    return call.status;
}

/* Once MPI is finalized, the absent ranks are past the sessions that they might have opened. */
void sp_kept_journals_remove(void)
{
    int rank;
    int size;
    if (!unfinished_runs || !sp_mpi() || sp_mpi()->state(&rank, &size) != SP_MPI_FINALIZED)
        return;
    for (const struct unfinished *run = unfinished_runs; run; run = run->next)
        if (run->pid == getpid() && sp_ranks_left(&run->folder, 0) == run->ranks_left &&
            sp_run_has_mark(&run->folder, SP_MARK_MERGED))
            sp_run_folder_remove(&run->folder);
}
