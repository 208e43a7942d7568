#include "mpi/writer/merge/merge.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "mpi/writer/file/existing.h"
#include "mpi/writer/file/h5.h"
#include "mpi/writer/file/publish.h"
#include "mpi/writer/merge/amend.h"
#include "mpi/writer/merge/rights.h"
#include "mpi/writer/write.h"
#include "runtime/base/files.h"
#include "runtime/run/manifest.h"
#include "runtime/run/marks.h"

/* Where flock() is not supported, merges may overlap; each still writes a whole file. */
static int take_lock(const char *path)
{
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0)
        (void)TEMP_FAILURE_RETRY(flock(fd, LOCK_EX));
    return fd;
}

static void release_lock(struct sp_merge *merge)
{
    if (merge->lock >= 0)
        close(merge->lock);
    merge->lock = -1;
}

/* Returns -1 if the merge cannot go on as the owner of `path`. */
static int become_owner(struct sp_merge *merge, const char *path)
{
    if (!sp_rights_must_drop(path))
        return 0;
    if (merge->tasks.uses_mpi)
        return sp_fail(&merge->error, "%s is another user's; merge it as that user", path);
    return sp_rights_drop(path, &merge->error);
}

enum sp_search sp_merge_open_run(struct sp_merge *merge, const char *id)
{
    char journals[PATH_MAX];
    sp_path(journals, "%s.journal", merge->command.output);
    if (become_owner(merge, journals) < 0)
        return SP_UNREADABLE;
    if (sp_run_folder_open(&merge->folder, merge->command.output, id, &merge->error) < 0)
        return errno == ENOENT ? SP_NO_JOURNALS : SP_UNREADABLE;
    /* The run need not have the owner of the folder around it, which may also have just appeared.
     */
    return become_owner(merge, journals) < 0 || become_owner(merge, merge->folder.shared) < 0
               ? SP_UNREADABLE
               : SP_FOUND;
}

static enum sp_search open_and_lock_run(struct sp_merge *merge)
{
    enum sp_search search = sp_merge_open_run(merge, merge->command.run);
    if (search != SP_FOUND || merge->tasks.job.rank != 0 || merge->command.into[0])
        return search;
    char run[PATH_MAX];
    char lock[PATH_MAX];
    sp_path(run, "%s", merge->folder.shared);
    sp_path(lock, "%s/" SP_MARK_MERGING, run);
    merge->lock = take_lock(lock);
    /* The merge that we waited for may have removed the run, but for our lock. */
    search = sp_merge_open_run(merge, basename(run));
    if (search == SP_NO_JOURNALS) {
        release_lock(merge);
        unlink(lock);
        rmdir(run);
        sp_path_parent(run, run);
        rmdir(run);
    }
    return search;
}

/* Collective. Member 0 chooses the run. */
static enum sp_search find_run(struct sp_merge *merge)
{
    struct sp_team *team = &merge->tasks.team;
    enum sp_search search = team->member == 0 ? open_and_lock_run(merge) : SP_FOUND;
    sp_team_broadcast(team, &search, sizeof search);
    sp_team_broadcast(team, &merge->folder, sizeof merge->folder);
    return search;
}

/* Having no journals is fine if they have been merged before. */
static int find_earlier_result(void *context)
{
    struct sp_merge *merge = context;
    const struct sp_merge_command *command = &merge->command;
    char *file = merge->outcome.file;
    struct sp_existing existing;
    sp_path(file, "%s", command->output);
    if (command->run ? !sp_find_profile(file, &existing, command->output, command->run, INT64_MIN)
                     : !sp_existing_identify(&existing, file))
        return sp_fail(&merge->error, "%s, and %s is %s", merge->error.text, command->output,
                       sp_exists(command->output) ? "not its profile" : "not there either");
    if (!command->quiet)
        sp_warn("there are no journals left to merge; the profile is %s", file);
    return 0;
}

/* Returns NULL if the file has all that the journals hold. */
static const char *reason_to_keep(const struct sp_merge *merge, bool all_staged)
{
    const struct sp_write_outcome *outcome = &merge->outcome;
    if (outcome->kept_existing)
        return "they were not merged";
    if (outcome->lost_timeline)
        return "the profile lacks their timeline";
    if (outcome->ranks[SP_DAMAGED] > 0 || merge->folder.lost_manifest)
        return "some could not be read";
    if (!all_staged || outcome->ranks[SP_OUT_OF_SIGHT] > 0)
        return "some may be on other nodes; run scope-merge with a task on each node of the job, "
               "or run scope-merge on each node in turn";
    if (outcome->ranks[SP_CHANGING] > 0)
        return merge->command.ended ? "ranks are still running"
                                    : "ranks may still be running; use --ended if the job is over";
    return NULL;
}

bool sp_merge_awaits_ranks(const struct sp_merge *merge)
{
    return merge->outcome.ranks[SP_MISSING] > 0 && !merge->command.ended &&
           !sp_run_folder_is_closed(&merge->folder);
}

/* Returns whether it removed them. */
static bool dispose_of_journals(struct sp_merge *merge, bool all_staged)
{
    const char *reason = reason_to_keep(merge, all_staged);
    if (!reason && sp_merge_awaits_ranks(merge)) {
        reason = "the missing ranks may yet come; use --ended if the job is over";
        sp_run_mark(&merge->folder, SP_MARK_MERGED);
    } else if (merge->folder.kind == SP_RUN_SESSION) {
        sp_run_unmark(&merge->folder, SP_MARK_MERGED);
    }
    if (merge->outcome.kept_existing)
        sp_warn("%s already holds more of this run than its journals give now, and is unchanged",
                merge->outcome.file);
    if (reason && !merge->command.quiet && !merge->command.keep)
        sp_warn("the journals in %s are kept: %s", merge->folder.shared, reason);
    if (reason || merge->command.keep)
        return false;
    /* On NFS, an open lock file would keep its folder from being removed. */
    sp_manifest_remove(&merge->folder);
    release_lock(merge);
    sp_run_folder_remove(&merge->folder);
    return true;
}

/* Collective. Task 0 amends alone, and then renews the archive's copy. */
static bool amend(struct sp_merge *merge, const struct sp_write_request *request, bool is_large)
{
    struct sp_team *team = &merge->tasks.team;
    struct sp_write_outcome *outcome = &merge->outcome;
    bool is_done = team->member == 0 && !merge->command.compress &&
                   sp_rank_has_mark(&merge->folder, 0, SP_MARK_WRITTEN) &&
                   sp_amend_profile(request, is_large, outcome);
    if (is_done)
        sp_draft_sweep(request, outcome->ranks[SP_CHANGING] == 0);
    if (is_done && merge->folder.options.archive[0]) {
        struct sp_write_request copy = *request;
        copy.archive_of = outcome->file;
        copy.skips_timeline = true;
        if (sp_write_profile(&SP_TEAM_OF_ONE, &copy, &(struct sp_write_outcome){0}, NULL,
                             &merge->error) < 0)
            sp_warn("the archive's copy is out of date: %s", merge->error.text);
    }
    if (is_done && !request->quiet)
        sp_warn("%s is up to date with the end of its ranks", outcome->file);
    sp_team_broadcast(team, &is_done, sizeof is_done);
    return is_done;
}

/* Collective. A job that is cancelled has only seconds left, and a timeline may take minutes. So
 * all that does without it comes first. Returns true if that has completed the profile. */
static bool write_without_timeline(struct sp_merge *merge, const struct sp_write_request *request)
{
    struct sp_tasks *tasks = &merge->tasks;
    sp_tasks_stage(tasks, request, SP_STAGE_STATISTICS);
    if (!sp_tasks_writes(tasks))
        return false;
    bool is_large = tasks->team.member == 0 && sp_timeline_is_large(&merge->folder);
    sp_team_broadcast(&tasks->team, &is_large, sizeof is_large);
    if (amend(merge, request, is_large))
        return true;
    /* We do not see how much the other nodes have. */
    is_large |= tasks->job.size > 1 && merge->folder.options.journal_dir[0];
    struct sp_write_request quick = *request;
    quick.skips_timeline = quick.quiet = true;
    /* If it fails, so will the whole write, which says why. */
    if (is_large && !merge->folder.options.aggregation_mode)
        sp_write_profile(&tasks->team, &quick, &merge->outcome, NULL, &merge->error);
    return false;
}

/* A merge by one task may be one of several, each on another node. The later ones need what this
 * node has. */
static void leave_for_other_nodes(struct sp_merge *merge, const struct sp_write_request *request)
{
    if (merge->tasks.job.size == 1 && merge->folder.options.journal_dir[0] &&
        !sp_node_has_all_ranks(&merge->folder))
        sp_stage_node(request, &merge->tasks.job,
                      merge->command.keep ? SP_STAGE_COPY : SP_STAGE_MOVE);
}

static int merge_in_place(struct sp_merge *merge, const struct sp_write_request *request,
                          struct sp_buffer *summary)
{
    struct sp_tasks *tasks = &merge->tasks;
    bool is_done = write_without_timeline(merge, request);
    bool all_staged = sp_tasks_stage(tasks, request, SP_STAGE_COPY);
    int result = 0;
    if (sp_tasks_writes(tasks) && !is_done)
        result = sp_write_profile(&tasks->team, request, &merge->outcome, summary, &merge->error);
    bool removed = result == 0 && tasks->job.rank == 0 && dispose_of_journals(merge, all_staged);
    if (result == 0 && !removed)
        leave_for_other_nodes(merge, request);
    sp_tasks_conclude(tasks, &merge->folder, removed);
    return result;
}

static int merge_run(struct sp_merge *merge)
{
    struct sp_tasks *tasks = &merge->tasks;
    struct sp_write_request request = {.folder = &merge->folder,
                                       .into = merge->command.into[0] ? merge->command.into : NULL,
                                       .is_merge = true,
                                       .job_ended = merge->command.ended,
                                       .quiet = merge->command.quiet};
    struct sp_buffer summary = {0};
    merge->folder.options.compress |= merge->command.compress;
    if (merge->folder.lost_manifest && tasks->job.rank == 0)
        sp_warn("%s/manifest is damaged, so the run's label and other options are lost",
                merge->folder.shared);
    int result = 0;
    if (!request.into)
        result = merge_in_place(merge, &request, &summary);
    else if (sp_tasks_writes(tasks))
        result = sp_write_profile(&tasks->team, &request, &merge->outcome, &summary, &merge->error);
    if (summary.size > 0)
        sp_print(summary.data, summary.size);
    sp_buffer_clear(&summary);
    return result;
}

int sp_merge_try(struct sp_merge *merge, enum sp_search *search)
{
    *search = find_run(merge);
    int result = *search == SP_FOUND ? merge_run(merge) : -1;
    release_lock(merge);
    return result;
}

int sp_merge_run(struct sp_merge *merge)
{
    enum sp_search search;
    int result = sp_merge_try(merge, &search);
    if (merge->tasks.job.rank != 0)
        return EXIT_SUCCESS;
    if (search == SP_NO_JOURNALS)
        result = sp_h5_quietly(find_earlier_result, merge);
    if (result == 0 && merge->command.print_file &&
        (puts(merge->outcome.file) < 0 || fflush(stdout) != 0))
        result = sp_fail(&merge->error, "cannot print the profile's path: %m");
    if (result < 0)
        sp_warn("%s", merge->error.text);
    return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
