/* What the bindings ask of a run while it is open. */
#include "runtime/concurrency.h"
#include "runtime/lifecycle/interception.h"
#include "runtime/lifecycle/launched.h"
#include "runtime/lifecycle/session.h"
#include "runtime/lifecycle/session_run.h"
#include "runtime/record/calls.h"
#include "runtime/record/shelter.h"
#include "runtime/record/statistics.h"
#include "runtime/steering.h"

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

bool sp_run_record_mpi_calls(struct sp_run *run, bool is_wanted)
{
    struct sp_shelter shelter = sp_shelter_enter();
    bool did = run->participant.channel.records_mpi;
    if (is_wanted && !did)
        sp_interception_start();
    run->participant.channel.records_mpi = is_wanted;
    sp_channels_epoch++;
    sp_shelter_leave(shelter);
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
    struct sp_shelter shelter = sp_shelter_enter();
    struct sp_recording *recording =
        participant ? sp_channel_hold_recording(&participant->channel) : NULL;
    int result = recording ? sp_statistics_count_calls(recording, calls, length) : 0;
    sp_recording_release(recording);
    sp_shelter_leave(shelter);
    return result < 0 ? SP_ERR_NO_MEMORY : SP_OK;
}

void sp_run_keep_source(struct sp_run *run, int region, const char *text)
{
    struct sp_shelter shelter = sp_shelter_enter();
    struct sp_recording *recording = sp_channel_hold_recording(&run->participant.channel);
    if (recording)
        sp_recording_add_source(recording, region, text);
    sp_recording_release(recording);
    sp_shelter_leave(shelter);
}

int sp_run_begin(struct sp_run *run, int region)
{
    return sp_calls_begin(sp_run_channel(run), region);
}

int sp_run_end(struct sp_run *run, int region)
{
    return sp_calls_end(sp_run_channel(run), region);
}
