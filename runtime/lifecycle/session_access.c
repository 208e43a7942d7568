/* What the bindings ask of a run while it is open. */
#include "runtime/concurrency.h"
#include "runtime/control.h"
#include "runtime/lifecycle/interception.h"
#include "runtime/lifecycle/launched.h"
#include "runtime/lifecycle/session.h"
#include "runtime/lifecycle/session_run.h"
#include "runtime/own_work.h"
#include "runtime/record/calls.h"
#include "runtime/record/statistics.h"

const char *sp_run_output(const struct sp_run *run)
{
    return run->options.output;
}

void sp_run_track(struct sp_run *run)
{
    sp_channel_track(&run->participant.channel);
}

const struct sp_channel *sp_session_caller(const struct sp_run *run)
{
    return run && !(run->flags & SP_RUN_DEFAULT) ? &run->participant.channel : NULL;
}

/* Stands for a run that is not there, whose calls reach only the launcher's. */
static const struct sp_channel no_channel;

const struct sp_channel *sp_run_channel(const struct sp_run *run)
{
    return run ? &run->participant.channel : &no_channel;
}

bool sp_run_record_calls(struct sp_run *run, enum sp_call_class class, bool is_wanted)
{
    SP_OWN_WORK_SCOPE;
    struct sp_participant *participant = run ? &run->participant : sp_launched_participant();
    if (!participant)
        return false;
    bool did = participant->channel.records_calls[class];
    if (class == SP_CLASS_MPI && is_wanted && !did)
        sp_interception_start();
    participant->channel.records_calls[class] = is_wanted;
    sp_channels_epoch++;
    return did;
}

bool sp_run_journals(const struct sp_run *run, struct sp_run_folder *folder, int *rank)
{
    const struct sp_participant *participant = run ? &run->participant : sp_launched_participant();
    if (!participant || !participant->channel.recording)
        return false;
    *folder = participant->folder;
    *rank = participant->job.rank;
    return true;
}

int sp_run_count_calls(const struct sp_run *run, uint64_t **calls, size_t *length)
{
    const struct sp_participant *participant = run ? &run->participant : sp_launched_participant();
    SP_OWN_WORK_SCOPE;
    struct sp_recording *recording =
        participant ? sp_channel_retain_recording(&participant->channel) : NULL;
    int result = recording ? sp_statistics_count_calls(recording, calls, length) : 0;
    sp_recording_release(recording);
    return result < 0 ? SP_ERR_NO_MEMORY : SP_OK;
}

void sp_run_keep_source(struct sp_run *run, int region, const char *text)
{
    SP_OWN_WORK_SCOPE;
    struct sp_recording *recording = sp_channel_retain_recording(&run->participant.channel);
    if (recording)
        sp_recording_add_source(recording, region, text);
    sp_recording_release(recording);
}

int sp_run_begin(struct sp_run *run, int region)
{
    return sp_calls_begin(sp_run_channel(run), region);
}

int sp_run_end(struct sp_run *run, int region)
{
    return sp_calls_end(sp_run_channel(run), region);
}
