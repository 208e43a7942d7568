#include "mpi/writer/write.h"

#include <fenv.h>
#include <stdlib.h>

#include "mpi/writer/collect/index.h"
#include "mpi/writer/collect/layout.h"
#include "mpi/writer/file/archive.h"
#include "mpi/writer/file/h5.h"
#include "mpi/writer/file/index_tables.h"
#include "mpi/writer/file/publish.h"
#include "mpi/writer/file/shared_tables.h"
#include "mpi/writer/summary/summary.h"
#include "mpi/writer/survey.h"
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

/* A rank that is loaded without events does not count what it lacks. */
static void drop_timeline(struct sp_rank *rank)
{
    for (const struct sp_rank_lane *lane = rank->lanes; lane < rank->lanes + rank->lane_count;
         lane++) {
        for (const struct sp_path *path = lane->paths; path < lane->paths + lane->path_count;
             path++) {
            rank->dropped_events += path->calls - path->empty_polls;
            for (int kind = 0; path->volumes && kind < SP_MESSAGE_KINDS; kind++)
                rank->dropped_messages += path->volumes[kind].messages;
        }
    }
    if (rank->dropped_events > 0)
        sp_rank_add_note(
            rank, "the timeline is not in the profile yet; scope-merge adds it from the journals");
}

static int load_ranks(struct writing *writing)
{
    const struct sp_write_request *request = writing->request;
    struct sp_run_folder *folder = malloc(sizeof *folder);
    int result =
        sp_team_agree(writing->team, folder ? 0 : sp_out_of_memory(writing->error), writing->error);
    if (folder && result == 0) {
        *folder = *request->folder;
        folder->options.aggregation_mode |= request->skips_timeline;
        result = sp_share_load(&writing->share, writing->team, folder, writing->error);
    }
    free(folder);
    if (result < 0)
        return -1;
    *writing->outcome = (struct sp_write_outcome){0};
    for (size_t i = 0; i < writing->share.rank_count; i++) {
        struct sp_rank *rank = writing->share.ranks[i].rank;
        sp_survey_rank(writing->outcome, rank, request);
        if (request->skips_timeline && !request->archive_of)
            drop_timeline(rank);
    }
    sp_team_combine(writing->team, SP_TEAM_SUM, writing->outcome->ranks, SP_CONDITIONS);
    return 0;
}

static int create_draft(struct writing *writing)
{
    struct sp_team *team = writing->team;
    const struct sp_run_folder *folder = writing->request->folder;
    uint64_t size = sp_shared_tables_size(&writing->share, team, writing->settings.compress);
    int result = 0;
    if (team->member == 0) {
        uint64_t index_size = sp_index_tables_size(&writing->index, &folder->options);
        result = sp_draft_create(&writing->draft, writing->request, size + index_size,
                                 team->size > 1, writing->error);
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
static void archive(struct writing *writing, const char *profile)
{
    const struct sp_write_request *request = writing->request;
    const struct sp_run_folder *folder = request->folder;
    struct sp_write_request small = *request;
    small.archive_of = profile;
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
    const struct sp_write_request *request = writing->request;
    const struct sp_write_outcome *outcome = writing->outcome;
    sp_team_broadcast(team, &writing->settings, sizeof writing->settings);
    if (load_ranks(writing) < 0)
        return -1;
    if (request->archive_of) {
        archive(writing, request->archive_of);
        return 0;
    }
    writing->settings.compress = writing->settings.compress && sp_shared_tables_can_compress(team);
    if (team->member == 0)
        sp_draft_sweep(request, outcome->ranks[SP_CHANGING] == 0);
    if (write_best_draft(writing) < 0 || publish(writing) < 0)
        return -1;
    if (!writing->settings.quiet && !outcome->kept_existing)
        sp_summary_compose(writing->summary, team, &writing->share, &writing->index,
                           request->folder->options.label, outcome->file);
    if (writing->settings.archive && !outcome->kept_existing && outcome->ranks[SP_AT_WORK] == 0)
        archive(writing, outcome->file);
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
        .settings = {.max_events = options->max_size / sizeof(struct sp_event),
                     .compress = options->compress && !request->skips_timeline,
                     .quiet = request->quiet,
                     .archive = options->archive[0] && !request->skips_timeline && !request->into},
    };
    /* The application may trap floating-point exceptions, and absent values are NaN. */
    fenv_t environment;
    feholdexcept(&environment);
    int result = sp_h5_quietly(write_profile, &writing);
    fesetenv(&environment);
    discard_draft(&writing);
    sp_share_clear(&writing.share);
    const char *file = request->into ? request->into : options->output;
    return result < 0 ? sp_fail(error, "cannot write %s: %s", file, error->text) : 0;
}

bool sp_write_is_complete(const struct sp_write_outcome *outcome)
{
    return !outcome->kept_existing && !outcome->lost_timeline && outcome->ranks[SP_DAMAGED] == 0;
}
