#include "mpi/writer/survey.h"

#include "runtime/base/files.h"
#include "runtime/journal/programs.h"
#include "runtime/run/marks.h"

bool sp_rank_is_local(const struct sp_run_folder *folder, int rank)
{
    char path[PATH_MAX];
    return folder->options.journal_dir[0] && sp_run_folder_is_split(folder) &&
           sp_rank_path(path, folder->local, rank, "") == 0 && sp_exists(path);
}

/* An exit would have taken the journal past its checkpoint. After an exec we cannot tell. */
static bool died_after_write(struct sp_rank *rank, const struct sp_write_request *request)
{
    const struct sp_run_folder *folder = request->folder;
    if (!request->is_merge || rank->status != SP_RANK_FINISHED || rank->exit_status >= 0 ||
        !sp_rank_has_mark(folder, rank->rank, SP_MARK_WRITTEN) ||
        sp_run_has_mark(folder, SP_MARK_UNFOLLOWED))
        return false;
    size_t count;
    bool has_left = sp_rank_presence(folder, rank->rank) == SP_RANK_LEFT;
    const struct sp_program *programs = sp_programs_find(folder, rank, has_left, &count);
    while (count > 0 && !programs[count - 1].role.is_rank)
        count--;
    const struct sp_program *last = count > 0 ? &programs[count - 1] : NULL;
    /* On another node we cannot see the death, and assume it only to correct a profile. */
    bool is_assumed = request->job_ended && sp_exists(folder->options.output);
    return last && last->header.state == SP_JOURNAL_CHECKPOINT && !last->role.replaced_ns &&
           !last->is_running && (!last->may_change || is_assumed);
}

static bool is_out_of_sight(const struct sp_rank *rank, const struct sp_run_folder *folder)
{
    if (!folder->options.journal_dir[0] || sp_rank_presence(folder, rank->rank) != SP_RANK_PRESENT)
        return false;
    return rank->status == SP_RANK_MISSING ||
           (sp_rank_has_mark(folder, rank->rank, SP_MARK_INTERIM) &&
            !sp_rank_is_local(folder, rank->rank));
}

void sp_survey_rank(struct sp_write_outcome *outcome, struct sp_rank *rank,
                    const struct sp_write_request *request)
{
    if (died_after_write(rank, request))
        rank->exit_status = SP_EXIT_DIED;
    int64_t *ranks = outcome->ranks;
    ranks[SP_DAMAGED] += rank->damaged;
    ranks[SP_CHANGING] += rank->running || (rank->may_change && !request->job_ended);
    ranks[SP_AT_WORK] += rank->running && rank->status == SP_RANK_UNFINISHED;
    ranks[SP_MISSING] += rank->status == SP_RANK_MISSING;
    ranks[SP_OUT_OF_SIGHT] += is_out_of_sight(rank, request->folder);
}
