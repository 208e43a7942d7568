#include "runtime/lifecycle/interception.h"

#include "runtime/base/install.h"
#include "runtime/control.h"
#include "runtime/hooks.h"
#include "runtime/lifecycle/launched.h"
#include "runtime/lifecycle/mpi_rank.h"
#include "runtime/own_work.h"
#include "runtime/plugins/preload.h"

static atomic_bool is_asked_for;
static struct sp_error reason;
static atomic_bool has_reason, is_lost;

void sp_interception_start(void)
{
    is_asked_for = true;
#ifdef HAVE_MPI
    struct sp_error error;
    const struct sp_preload_plugin *preload = sp_plugin_load("preload", &error);
    if (preload)
        preload->attach();
    else
        sp_hook_mpi_calls_lost(error.text);
#else
    sp_hook_mpi_calls_lost("scope-profiler was built without MPI");
#endif
}

void sp_interception_explain(const struct sp_participant *participant)
{
    if (has_reason && participant->channel.records_calls[SP_CLASS_MPI] &&
        participant->channel.recording)
        sp_recording_note(participant->channel.recording, reason.text);
}

bool sp_hook_wants_mpi_calls(void)
{
    const struct sp_participant *launched = sp_launched_participant();
    if (is_asked_for || !launched || !launched->channel.records_calls[SP_CLASS_MPI])
        return is_asked_for;
    bool is_rank = sp_mpi_rank_is_in_job();
    if (!is_rank && launched->channel.recording)
        sp_recording_note(launched->channel.recording,
                          "the MPI calls of a program are not recorded, because its MPI_COMM_WORLD "
                          "is not the ranks that scope-launch ran on");
    return is_rank;
}

void sp_hook_mpi_used_without_init(void)
{
    const struct sp_participant *launched = sp_launched_participant();
    if (is_asked_for || (launched && launched->channel.records_calls[SP_CLASS_MPI]))
        sp_hook_mpi_calls_lost("the program has started MPI with MPI_Session_init, and recording "
                               "begins only at MPI_Init");
}

/* Only on request, since tools disagree on the levels: to IPM, 0 marks an event. */
void sp_hook_mpi_controlled(bool is_disabled)
{
    const struct sp_participant *launched = sp_launched_participant();
    if (launched && launched->folder.options.mpi_pcontrol)
        sp_set_paused(NULL, is_disabled);
}

void sp_hook_mpi_calls_lost(const char *cause)
{
    if (atomic_exchange(&is_lost, true))
        return;
    SP_OWN_WORK_SCOPE;
    sp_fail(&reason, "MPI calls are not recorded: %s", cause);
    has_reason = true;
    struct sp_job job;
    sp_job_detect(&job);
    if (job.rank == 0)
        sp_warn("%s", reason.text);
    if (sp_launched_participant())
        sp_interception_explain(sp_launched_participant());
}
