#include "mpi/writer/write.h"

#include <fenv.h>

#include "mpi/writer/collect/index.h"
#include "mpi/writer/collect/layout.h"
#include "mpi/writer/file/archive.h"
#include "mpi/writer/file/h5.h"
#include "mpi/writer/file/index_tables.h"
#include "mpi/writer/file/publish.h"
#include "mpi/writer/file/shared_tables.h"
#include "mpi/writer/summary/summary.h"
#include "runtime/base/files.h"

struct writing {
    struct sp_team *team;
    const struct sp_write_request *request;
    struct sp_write_outcome *outcome;
    struct sp_buffer *summary;
    struct sp_error *error;
    /* Member 0's, since a wrapper script may have given other ranks other options. */
    struct {
        uint64_t max_events;
        bool compress, quiet, archive;
    } settings;
    struct sp_share share;
    struct sp_index index;
    struct sp_draft draft;
};

static void survey_ranks(struct writing *writing)
{
    const struct sp_write_request *request = writing->request;
    enum { DAMAGED, CHANGING, AT_WORK, MISSING, OUT_OF_SIGHT, COUNT };
    int64_t counts[COUNT] = {0};
    for (size_t i = 0; i < writing->share.part_count; i++) {
        const struct sp_rank *rank = writing->share.parts[i].rank;
        bool missing = rank->status == SP_RANK_MISSING;
        counts[DAMAGED] += rank->damaged;
        counts[CHANGING] += rank->running || (rank->may_change && !request->job_ended);
        counts[AT_WORK] += rank->running && rank->status == SP_RANK_UNFINISHED;
        counts[MISSING] += missing;
        counts[OUT_OF_SIGHT] += missing && request->folder->options.journal_dir[0] &&
                                sp_rank_presence(request->folder, rank->rank) == SP_RANK_PRESENT;
    }
    sp_team_combine(writing->team, SP_TEAM_SUM, counts, COUNT);
    *writing->outcome = (struct sp_write_outcome){.damaged = counts[DAMAGED],
                                                  .changing = counts[CHANGING],
                                                  .at_work = counts[AT_WORK],
                                                  .missing = counts[MISSING],
                                                  .out_of_sight = counts[OUT_OF_SIGHT]};
}

static int create_draft(struct writing *writing)
{
    struct sp_team *team = writing->team;
    const struct sp_run_folder *folder = writing->request->folder;
    uint64_t size = sp_shared_tables_size(&writing->share, team, writing->settings.compress);
    int result = 0;
    if (team->member == 0) {
        uint64_t index_size = sp_index_tables_size(&writing->index, &folder->options);
        result = sp_draft_create(&writing->draft, folder, size + index_size, team->size > 1,
                                 writing->error);
    } else if (!sp_size_allowed(size)) {
        result = sp_fail(writing->error, "%m");
    }
    if (sp_team_agree(team, result, writing->error) < 0)
        return -1;
    sp_team_broadcast(team, &writing->draft, sizeof writing->draft);
    /* A merge by one process can afford to fail in mid-write; MPI-IO and the job cannot. */
    if (writing->draft.reserved || (writing->request->is_merge && team->size == 1))
        return 0;
    result = sp_draft_occupy(&writing->draft, size, team->member, team->size, writing->error);
    return sp_team_agree(team, result, writing->error);
}

/* `lost_timeline` is NULL, or the reason to write no events. */
static int write_draft(struct writing *writing, const char *lost_timeline)
{
    struct sp_team *team = writing->team;
    struct sp_error *error = writing->error;
    sp_share_lay_out(&writing->share, team, lost_timeline ? 0 : writing->settings.max_events);
    if (sp_index_gather(&writing->index, team, &writing->share, lost_timeline, error) < 0 ||
        create_draft(writing) < 0 ||
        sp_shared_tables_write(&writing->draft, team, &writing->share, writing->settings.compress,
                               error) < 0)
        return -1;
    int result = 0;
    if (team->member == 0)
        result = sp_index_tables_write(&writing->draft, &writing->index, writing->request, error);
    return sp_team_agree(team, result, error);
}

static void discard_draft(struct writing *writing)
{
    if (writing->team->member == 0)
        sp_draft_discard(&writing->draft);
    sp_index_clear(&writing->index);
}

/* The statistics are worth having even if the timeline, which is nearly all of a file, fails. */
static int write_best_draft(struct writing *writing)
{
    if (write_draft(writing, NULL) == 0)
        return 0;
    if (writing->share.total_rows[SP_TABLE_EVENTS] == 0 || writing->team->broken)
        return -1;
    struct sp_error note;
    sp_fail(&note,
            "the timeline could not be written (%s); scope-merge can add it from the journals",
            writing->error->text);
    discard_draft(writing);
    if (write_draft(writing, note.text) < 0)
        return -1;
    writing->outcome->lost_timeline = true;
    if (writing->team->member == 0 && writing->settings.quiet)
        sp_warn("%s", note.text);
    return 0;
}

static int publish(struct writing *writing)
{
    int result = 0;
    if (writing->team->member == 0)
        result = sp_draft_publish(&writing->draft, &writing->index, writing->request,
                                  writing->outcome, writing->error);
    sp_team_broadcast(writing->team, writing->outcome, sizeof *writing->outcome);
    return sp_team_agree(writing->team, result, writing->error);
}

/* It is written in the run's own folder first, so HDF5 never opens a name that others can change,
 * and only member 0 touches the archive. */
static void archive(struct writing *writing)
{
    const struct sp_write_request *request = writing->request;
    const struct sp_run_folder *folder = request->folder;
    struct sp_write_request small = *request;
    small.archive_of = writing->outcome->file;
    discard_draft(writing);
    sp_share_forget_timeline(&writing->share);
    writing->settings.max_events = 0;
    writing->request = &small;
    int result = write_draft(writing, NULL);
    writing->request = request;
    if (writing->team->member == 0 &&
        (result < 0 || sp_archive_deposit(&writing->draft, folder, writing->error) < 0))
        sp_warn("the profile was not archived in %s: %s", folder->options.archive,
                writing->error->text);
}

static int write_profile(void *context)
{
    struct writing *writing = context;
    struct sp_team *team = writing->team;
    const struct sp_run_folder *folder = writing->request->folder;
    sp_team_broadcast(team, &writing->settings, sizeof writing->settings);
    if (sp_share_load(&writing->share, team, folder, writing->error) < 0)
        return -1;
    survey_ranks(writing);
    writing->settings.compress = writing->settings.compress && sp_shared_tables_can_compress(team);
    if (team->member == 0)
        sp_draft_sweep(folder, writing->outcome->changing == 0);
    if (write_best_draft(writing) < 0 || publish(writing) < 0)
        return -1;
    if (!writing->settings.quiet && !writing->outcome->kept_existing)
        sp_summary_compose(writing->summary, team, &writing->share, &writing->index,
                           folder->options.label, writing->outcome->file);
    if (writing->settings.archive && !writing->outcome->kept_existing &&
        writing->outcome->at_work == 0)
        archive(writing);
    return 0;
}

int sp_write_profile(struct sp_team *team, const struct sp_write_request *request,
                     struct sp_write_outcome *outcome, struct sp_buffer *summary,
                     struct sp_error *error)
{
    const struct sp_options *options = &request->folder->options;
    struct writing writing = {
        .team = team,
        .request = request,
        .outcome = outcome,
        .summary = summary,
        .error = error,
        .settings = {options->max_size / sizeof(struct sp_event), options->compress, request->quiet,
                     options->archive[0] != '\0'},
    };
    /* The application may trap floating-point exceptions, and absent values are NaN. */
    fenv_t environment;
    feholdexcept(&environment);
    int result = sp_h5_quietly(write_profile, &writing);
    fesetenv(&environment);
    discard_draft(&writing);
    sp_share_clear(&writing.share);
    return result < 0 ? sp_fail(error, "cannot write %s: %s", options->output, error->text) : 0;
}

bool sp_write_is_complete(const struct sp_write_outcome *outcome)
{
    return !outcome->kept_existing && !outcome->lost_timeline && outcome->damaged == 0;
}
