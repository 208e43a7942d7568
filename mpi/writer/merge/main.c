/* scope-merge: builds a profile from the journals of a dead or running job. */
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "mpi/writer/file/existing.h"
#include "mpi/writer/file/h5.h"
#include "mpi/writer/file/publish.h"
#include "mpi/writer/merge/command.h"
#include "mpi/writer/merge/tasks.h"
#include "mpi/writer/write.h"
#include "runtime/base/files.h"
#include "runtime/run/manifest.h"
#include "runtime/run/marks.h"

enum { EXIT_USAGE = 2 };

struct merge {
    struct sp_merge_command command;
    struct sp_tasks tasks;
    struct sp_run_folder folder;
    int lock; /* or -1 */
    struct sp_write_outcome outcome;
    struct sp_error error;
};

enum search { FOUND, NO_JOURNALS, UNREADABLE };

/* Where flock() is not supported, merges may overlap; each still writes a whole file. */
static int take_lock(const char *path)
{
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0)
        (void)TEMP_FAILURE_RETRY(flock(fd, LOCK_EX));
    return fd;
}

static void release_lock(struct merge *merge)
{
    if (merge->lock >= 0)
        close(merge->lock);
    merge->lock = -1;
}

static enum search open_run(struct merge *merge, const char *id)
{
    if (sp_run_folder_open(&merge->folder, merge->command.output, id, &merge->error) == 0)
        return FOUND;
    return errno == ENOENT ? NO_JOURNALS : UNREADABLE;
}

static enum search open_and_lock_run(struct merge *merge)
{
    enum search search = open_run(merge, merge->command.run);
    if (search != FOUND || merge->tasks.job.rank != 0)
        return search;
    char run[PATH_MAX];
    char lock[PATH_MAX];
    sp_path(run, "%s", merge->folder.shared);
    sp_path(lock, "%s/merging", run);
    merge->lock = take_lock(lock);
    /* The merge that we waited for may have removed the run, but for our lock. */
    search = open_run(merge, basename(run));
    if (search == NO_JOURNALS) {
        release_lock(merge);
        unlink(lock);
        rmdir(run);
        sp_path_parent(run, run);
        rmdir(run);
    }
    return search;
}

/* Collective. Member 0 chooses the run. */
static enum search find_run(struct merge *merge)
{
    struct sp_team *team = &merge->tasks.team;
    enum search search = team->member == 0 ? open_and_lock_run(merge) : FOUND;
    sp_team_broadcast(team, &search, sizeof search);
    sp_team_broadcast(team, &merge->folder, sizeof merge->folder);
    return search;
}

static bool is_profile_of(const char *path, const char *run_id)
{
    struct sp_existing existing;
    return sp_existing_identify(&existing, path) &&
           (!run_id || strcmp(existing.run_id, run_id) == 0);
}

/* Having no journals is fine if they have been merged before. */
static int find_earlier_result(void *context)
{
    struct merge *merge = context;
    const struct sp_merge_command *command = &merge->command;
    char *file = merge->outcome.file;
    sp_path(file, "%s", command->output);
    if (!is_profile_of(file, command->run) &&
        (!command->run || sp_side_name(file, command->output, command->run) < 0 ||
         !is_profile_of(file, command->run)))
        return sp_fail(&merge->error, "%s, and %s is %s", merge->error.text, command->output,
                       sp_exists(command->output) ? "not its profile" : "not there either");
    if (!command->quiet)
        sp_warn("there are no journals left to merge; the profile is %s", file);
    return 0;
}

/* Returns NULL if the file has all that the journals hold. */
static const char *reason_to_keep(const struct merge *merge, bool all_staged)
{
    const struct sp_write_outcome *outcome = &merge->outcome;
    if (outcome->kept_existing)
        return "they were not merged";
    if (outcome->lost_timeline)
        return "the profile lacks their timeline";
    if (outcome->damaged > 0 || merge->folder.lost_manifest)
        return "some could not be read";
    if (!all_staged || outcome->out_of_sight > 0)
        return "some may be on other nodes; run scope-merge with a task on each node of the job";
    if (outcome->changing > 0)
        return merge->command.ended ? "ranks are still running"
                                    : "ranks may still be running; use --ended if the job is over";
    return NULL;
}

static bool awaits_ranks(const struct merge *merge)
{
    return merge->outcome.missing > 0 && !merge->command.ended &&
           !sp_run_folder_is_closed(&merge->folder);
}

/* Returns whether it removed them. */
static bool dispose_of_journals(struct merge *merge, bool all_staged)
{
    const char *reason = reason_to_keep(merge, all_staged);
    if (!reason && awaits_ranks(merge)) {
        reason = "the missing ranks may yet come; use --ended if the job is over";
        sp_run_mark(&merge->folder, SP_MARK_MERGED);
    } else {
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

static int merge_run(struct merge *merge)
{
    struct sp_tasks *tasks = &merge->tasks;
    struct sp_write_request request = {.folder = &merge->folder,
                                       .is_merge = true,
                                       .job_ended = merge->command.ended,
                                       .quiet = merge->command.quiet};
    struct sp_buffer summary = {0};
    merge->folder.options.compress |= merge->command.compress;
    if (merge->folder.lost_manifest && tasks->job.rank == 0)
        sp_warn("%s/manifest is damaged, so the run's label and other options are lost",
                merge->folder.shared);
    bool all_staged = sp_tasks_stage(tasks, &merge->folder);
    int result = 0;
    if (sp_tasks_writes(tasks))
        result = sp_write_profile(&tasks->team, &request, &merge->outcome, &summary, &merge->error);
    bool removed = result == 0 && tasks->job.rank == 0 && dispose_of_journals(merge, all_staged);
    sp_tasks_conclude(tasks, &merge->folder, removed);
    if (summary.size > 0)
        sp_print(summary.data, summary.size);
    sp_buffer_clear(&summary);
    return result;
}

/* Task 0 speaks and fails for all. */
static int run(struct merge *merge)
{
    enum search search = find_run(merge);
    int result = search == FOUND ? merge_run(merge) : -1;
    release_lock(merge);
    if (merge->tasks.job.rank != 0)
        return EXIT_SUCCESS;
    if (search == NO_JOURNALS)
        result = sp_h5_quietly(find_earlier_result, merge);
    if (result == 0 && merge->command.print_file &&
        (puts(merge->outcome.file) < 0 || fflush(stdout) != 0))
        result = sp_fail(&merge->error, "cannot print the profile's path: %m");
    if (result < 0)
        sp_warn("%s", merge->error.text);
    return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* Returns early, with false, if the run's journals go away, as they do when it ends well. */
static bool outlasts_interval(struct merge *merge)
{
    enum { POLL_MS = 100 };
    for (int ms = 0; ms < merge->command.every_ms; ms += POLL_MS) {
        sp_sleep_ms(POLL_MS);
        if (open_run(merge, merge->command.run) != FOUND)
            return false;
    }
    return true;
}

static void await_run(struct merge *merge)
{
    enum { POLL_MS = 200 };
    if (open_run(merge, merge->command.run) == NO_JOURNALS && !merge->command.quiet)
        sp_warn("waiting for a job that writes %s", merge->command.output);
    while (open_run(merge, merge->command.run) == NO_JOURNALS)
        sp_sleep_ms(POLL_MS);
}

/* The journals are never removed here: ranks that look finished may be about to write them. */
static int follow(struct merge *merge)
{
    if (merge->tasks.job.size > 1) {
        if (merge->tasks.job.rank == 0)
            sp_warn("--every runs as one task; start it without mpirun or srun");
        return EXIT_USAGE;
    }
    static char id[SP_RUN_ID_SIZE];
    await_run(merge);
    memcpy(id, merge->folder.id, sizeof id);
    merge->command.run = *id ? id : merge->command.run;
    merge->command.keep = true;
    bool is_quiet = merge->command.quiet;
    merge->command.quiet = true;
    for (bool goes_on = true; goes_on;) {
        goes_on = find_run(merge) == FOUND;
        bool has_failed = goes_on && merge_run(merge) < 0;
        release_lock(merge);
        goes_on = goes_on && (has_failed || merge->outcome.changing > 0 || awaits_ranks(merge)) &&
                  outlasts_interval(merge);
        if (goes_on && has_failed)
            sp_warn("%s; trying again", merge->error.text);
    }
    merge->command.quiet = is_quiet || open_run(merge, merge->command.run) == NO_JOURNALS;
    return run(merge);
}

static void prepare_process(void)
{
    (void)signal(SIGXFSZ, SIG_IGN);
    /* On the heap, each rank's journal would leave a hole that the next does not fit. */
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
    /* They are for the application's HDF5. Ours does not start if it lacks what they name. */
    unsetenv("HDF5_DRIVER");
    unsetenv("HDF5_VOL_CONNECTOR");
    /* Every file is closed by then, and HDF5's own cleanup crashes if closing one has failed. */
    H5dont_atexit();
}

int main(int argc, char **argv)
{
    static struct merge merge = {.lock = -1};
    if (sp_merge_command_parse(&merge.command, argc, argv, &merge.error) < 0) {
        sp_warn("%s; see scope-merge --help", merge.error.text);
        return EXIT_USAGE;
    }
    if (merge.command.answer)
        return fputs(merge.command.answer, stdout) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    prepare_process();
    sp_tasks_start(&merge.tasks);
    int status = merge.command.every_ms ? follow(&merge) : run(&merge);
    sp_tasks_stop(&merge.tasks);
    return status;
}
