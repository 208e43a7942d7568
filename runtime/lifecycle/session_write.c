#include "runtime/life/handover.h"

#include <string.h>

#include "runtime/base/stack.h"
#include "runtime/life/joint.h"
#include "runtime/life/leftovers.h"
#include "runtime/life/time_axis.h"
#include "runtime/record/saving.h"
#include "runtime/run/departure.h"
#include "runtime/run/marks.h"
#include "runtime/run/meeting.h"

/* Ranks that stayed away from the last run, as in a task farm, are not waited for as long. */
static int grace_ms = SP_GRACE_MS;
enum { SHORT_GRACE_MS = 50 };

static enum sp_joint_result try_jointly(struct sp_member *member, struct sp_recording *recording,
                                        bool is_saved, bool quiet, struct sp_meeting *meeting,
                                        char file[PATH_MAX])
{
    const struct sp_mpi_plugin *mpi = sp_mpi();
    meeting->progress = mpi->progress;
    sp_meeting_announce(meeting);
    void *communicator = sp_meeting_decide(meeting) ? mpi->connect() : NULL;
    if (!communicator)
        return SP_JOINT_FAILED;
    const struct sp_run_folder *folder = &member->folder;
    struct sp_joint_write write = {member, recording, communicator, .is_saved = is_saved,
                                   .quiet = quiet};
    enum sp_joint_result result = sp_write_jointly(&write, file);
    if (result == SP_JOINT_WRITTEN) {
        sp_recording_vacate(recording);
        /* Each removes its own, so that rank 0's share does not grow with the job. */
        sp_run_folder_withdraw(folder, member->job.rank);
        mpi->all(communicator, true);
        if (member->job.rank == 0)
            sp_run_folder_remove(folder);
        mpi->all(communicator, true);
    }
    mpi->disconnect(communicator);
    return result;
}

/* Leaves the write to the last rank out, which may be this one. */
static bool depart(const struct sp_member *member, bool waits, bool quiet,
                   struct sp_write_result *result)
{
    const struct sp_run_folder *folder = &member->folder;
    const struct sp_job *job = &member->job;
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
            sp_leftovers_add(&departure);
    }
    return has_departed;
}

static int hand_over(struct sp_member *member, struct sp_recording *recording, unsigned flags,
                     struct sp_write_result *result)
{
    const struct sp_run_folder *folder = &member->folder;
    const struct sp_job *job = &member->job;
    bool quiet = folder->options.quiet || (flags & SP_WRITE_QUIET);
    if (recording)
        sp_time_axis_recall(recording);
    bool is_saved = recording && sp_member_save(member, recording, false) == 0;
    struct sp_meeting meeting = {.folder = folder,
                                 .rank = job->rank,
                                 .grace_ms = grace_ms,
                                 .patience_ms = 1000 * folder->options.wait};
    enum sp_joint_result joint = SP_JOINT_FAILED;
    if (recording && !(flags & SP_WRITE_ALONE) && sp_member_can_use_mpi(member) &&
        sp_member_has_room_for_mpi(member))
        joint = try_jointly(member, recording, is_saved, quiet, &meeting, result->file);
    else if (job->size > 1)
        sp_meeting_decline(&meeting);
    if (joint == SP_JOINT_FAILED && is_saved && job->size > job->local_size)
        sp_member_save(member, recording, true);
    if (recording)
        sp_recording_vacate(recording);
    if ((result->written = joint != SP_JOINT_FAILED)) {
        grace_ms = SP_GRACE_MS;
        return SP_OK;
    }

    bool waits = job->has_launcher && !meeting.met_absence && !(flags & SP_WRITE_ALONE);
    return depart(member, waits, quiet, result) && is_saved ? SP_OK : SP_ERR_IO;
}

struct call {
    struct sp_member *member;
    struct sp_recording *recording;
    unsigned flags;
    struct sp_write_result *result;
    int status;
};

static void call_hand_over(void *context)
{
    struct call *call = context;
    call->status = hand_over(call->member, call->recording, call->flags, call->result);
}

int sp_hand_over(struct sp_member *member, struct sp_recording *recording, unsigned flags,
                 struct sp_write_result *result)
{
    struct call call = {member, recording, flags, result, SP_ERR_IO};
    if (sp_stack_call(SP_STACK_LARGE, call_hand_over, &call) == 0)
        return call.status;
    call.flags |= SP_WRITE_ALONE;
    if (sp_stack_call(SP_STACK_SMALL, call_hand_over, &call) < 0)
        call_hand_over(&call);
    return call.status;
}
