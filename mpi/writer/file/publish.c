#include "mpi/writer/file/publish.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "mpi/writer/file/existing.h"
#include "mpi/writer/file/metadata.h"
#include "mpi/writer/file/owner.h"
#include "runtime/base/files.h"
#include "runtime/run/marks.h"

/* <stem>.<run id>.h5, and from the second `number` on <stem>.<run id>-<number>.h5. */
static int side_name(char path[PATH_MAX], const char *output, const char *run_id, int number)
{
    const char *name = basename(output);
    char ending[SP_RUN_ID_SIZE + 20];
    if (number > 1)
        snprintf(ending, sizeof ending, ".%s-%d.h5", run_id, number);
    else
        snprintf(ending, sizeof ending, ".%s.h5", run_id);
    if (strchr(run_id, '/')) {
        errno = EINVAL;
        return -1;
    }
    size_t stem = strlen(name);
    if (stem > 3 && strcmp(name + stem - 3, ".h5") == 0)
        stem -= 3;
    if (stem > NAME_MAX - strlen(ending))
        stem = NAME_MAX - strlen(ending);
    return sp_path(path, "%.*s%s", (int)(name + stem - output), output, ending);
}

static bool is_taken(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

static int free_side_name(char path[PATH_MAX], const char *output, const char *run_id)
{
    for (int number = 1; side_name(path, output, run_id, number) == 0; number++)
        if (!is_taken(path))
            return 0;
    return -1;
}

bool sp_find_profile(char path[PATH_MAX], struct sp_existing *existing, const char *output,
                     const char *run_id, int64_t began_ns)
{
    int number = 0;
    sp_path(path, "%s", output);
    do {
        if (sp_existing_identify(existing, path) && sp_existing_is_of(existing, run_id, began_ns))
            return true;
    } while (side_name(path, output, run_id, ++number) == 0 && is_taken(path));
    return false;
}

/* Looking at the output and replacing it must be one step. The lock is a mark with its
 * owner's name, which is atomic on NFS and needs neither flock() nor a disk block. Returns whether
 * it was taken: where it cannot be made, publishing goes on without. */
static bool take_lock(const char *lock)
{
    enum { POLL_MS = 5, STALE_MS = 20000 };
    char self[SP_OWNER_SIZE];
    char holder[SP_OWNER_SIZE] = "";
    sp_owner_self(self);
    for (int waited_ms = 0; sp_mark_publish(lock, self) < 0; waited_ms += POLL_MS) {
        char owner[SP_OWNER_SIZE] = "";
        if (errno != EEXIST || (sp_mark_read(lock, owner, sizeof owner) < 0 && errno != ENOENT))
            return false;
        if (strcmp(owner, self) == 0)
            break;
        if (strcmp(owner, holder) != 0)
            waited_ms = 0;
        memcpy(holder, owner, sizeof holder);
        bool stale = sp_owner_liveness(owner) == SP_DEAD || waited_ms >= STALE_MS;
        if (stale && unlink(lock) < 0 && errno != ENOENT)
            return false;
        sp_sleep_ms(POLL_MS);
    }
    return true;
}

/* What has the output's name, if it is not this run's profile. */
enum occupant {
    NONE_OR_OUTDATED,
    OUR_LAUNCHER, /* we are a session, and this is the profile of the same job's launcher */
    OUR_FORERUNNER,
    OTHER_RUN,
    NO_PROFILE,
};

/* Runs that nobody meant to replace each other: those of one job under its default name, and the
 * tasks of an array. */
static bool is_sibling(const struct sp_existing *existing, const struct sp_run_folder *folder,
                       const struct sp_index *index)
{
    const char *name = basename(folder->options.output);
    /* A minimal profile does not say which job it is of. */
    if (folder->options.metadata_detail == SP_METADATA_MINIMAL)
        return fnmatch("profile-[0-9]*.*.h5", name, 0) == 0 ||
               *sp_index_property(index, "is_array_task");
    char prefix[64];
    snprintf(prefix, sizeof prefix, "profile-%s.", existing->job_id);
    const char *array = sp_index_property(index, "array_job_id");
    return (*existing->job_id && strncmp(name, prefix, strlen(prefix)) == 0) ||
           (*array && strcmp(array, existing->array_job_id) == 0 &&
            strcmp(sp_index_property(index, "job_id"), existing->job_id) != 0);
}

/* A job's runs have rising numbers if one process opens them, or if they overlap. A rank may start
 * its next run before another has left the last, so only runs of one rank are known to be side by
 * side. */
static bool is_forerunner(const struct sp_existing *existing, const struct sp_run_folder *folder,
                          const struct sp_index *index)
{
    enum { CLOCK_ERROR_NS = 1000000 };
    return strcmp(existing->job_key, folder->job_key) == 0 &&
           existing->sequence < folder->sequence &&
           (folder->rank_count > 1 || existing->end_ns <= index->origin_ns + CLOCK_ERROR_NS);
}

static int64_t beginning_of(const struct sp_run_folder *folder, const struct sp_index *index)
{
    return folder->created_ns < index->origin_ns ? folder->created_ns : index->origin_ns;
}

static enum occupant classify(const struct sp_run_folder *folder, const struct sp_index *index,
                              struct sp_existing *existing)
{
    struct stat status;
    if (stat(folder->options.output, &status) < 0)
        return NONE_OR_OUTDATED;
    int64_t written_ns = status.st_mtim.tv_sec * INT64_C(1000000000) + status.st_mtim.tv_nsec;
    int64_t began_ns = beginning_of(folder, index);
    /* An empty file, as mktemp makes, only holds the place. */
    if (S_ISREG(status.st_mode) && status.st_size == 0 && written_ns <= began_ns)
        return NONE_OR_OUTDATED;
    if (!sp_existing_identify(existing, folder->options.output))
        return NO_PROFILE;
    if (strcmp(existing->job_key, folder->job_key) == 0 &&
        strcmp(existing->run_kind, sp_run_kind_name(folder->kind)) != 0)
        return folder->kind == SP_RUN_SESSION ? OUR_LAUNCHER : OTHER_RUN;
    if (is_sibling(existing, folder, index))
        return OTHER_RUN;
    /* A file server's clock may lag, so the times inside the file count too. A job uses an id again
     * only once the run that had it is over. */
    bool is_older = (written_ns <= began_ns && existing->end_ns <= began_ns) ||
                    strcmp(existing->run_id, folder->id) == 0;
    if (is_forerunner(existing, folder, index) && (folder->kind == SP_RUN_SESSION || !is_older))
        return existing->is_empty ? NONE_OR_OUTDATED : OUR_FORERUNNER;
    return is_older ? NONE_OR_OUTDATED : OTHER_RUN;
}

/* Sets `file` to a name that holds nothing worth keeping. */
static int make_room(char file[PATH_MAX], const struct sp_index *index,
                     const struct sp_write_request *request)
{
    const struct sp_run_folder *folder = request->folder;
    const char *output = folder->options.output;
    struct sp_existing existing;
    enum occupant occupant = classify(folder, index, &existing);
    if (occupant == OTHER_RUN || occupant == NO_PROFILE) {
        if (free_side_name(file, output, folder->id) < 0)
            return -1;
        sp_warn("%s %s, so this profile is %s", output,
                occupant == OTHER_RUN ? "belongs to another run" : "is no profile and stays", file);
        return 0;
    }
    if (occupant != NONE_OR_OUTDATED &&
        (free_side_name(file, output, existing.run_id) < 0 || rename(output, file) < 0))
        return -1;
    if (occupant == OUR_LAUNCHER)
        sp_warn("the program's own session writes %s, so the launcher's profile is now %s", output,
                file);
    if (occupant == OUR_FORERUNNER && !request->quiet)
        sp_warn("%s gets the newer calls, so the earlier profile is now %s", output, file);
    return sp_path(file, "%s", output);
}

static int publish_locked(const struct sp_draft *draft, const struct sp_index *index,
                          const struct sp_write_request *request, struct sp_write_outcome *outcome)
{
    const struct sp_run_folder *folder = request->folder;
    struct sp_existing existing;
    if (sp_find_profile(outcome->file, &existing, folder->options.output, folder->id,
                        beginning_of(folder, index)))
        outcome->kept_existing =
            request->is_merge && sp_existing_is_richer(&existing, outcome->file, index);
    else if (make_room(outcome->file, index, request) < 0)
        return -1;
    return outcome->kept_existing ? 0 : rename(draft->path, outcome->file);
}

static int publish_into(const struct sp_draft *draft, const char *file,
                        struct sp_write_outcome *outcome)
{
    errno = EEXIST;
    return is_taken(file) || rename(draft->path, file) < 0 ? -1
                                                           : sp_path(outcome->file, "%s", file);
}

int sp_draft_publish(const struct sp_draft *draft, const struct sp_index *index,
                     const struct sp_write_request *request, struct sp_write_outcome *outcome,
                     struct sp_error *error)
{
    char lock[PATH_MAX];
    sp_path(lock, "%s.journal/publishing", request->folder->options.output);
    bool locked = !request->into && take_lock(lock);
    int result = request->into ? publish_into(draft, request->into, outcome)
                               : publish_locked(draft, index, request, outcome);
    if (result < 0)
        sp_fail(error, "cannot rename the finished file: %m");
    if (locked)
        unlink(lock);
    return result;
}
