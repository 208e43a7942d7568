#include "mpi/writer/file/publish.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "mpi/writer/file/existing.h"
#include "mpi/writer/file/metadata.h"
#include "mpi/writer/file/owner.h"
#include "runtime/base/files.h"

int sp_side_name(char path[PATH_MAX], const char *output, const char *run_id)
{
    const char *name = basename(output);
    size_t stem = strlen(name);
    if (stem > 3 && strcmp(name + stem - 3, ".h5") == 0)
        stem -= 3;
    size_t added = strlen(run_id) + strlen("..h5");
    if (added >= NAME_MAX || strchr(run_id, '/')) {
        errno = EINVAL;
        return -1;
    }
    if (stem > NAME_MAX - added)
        stem = NAME_MAX - added;
    return sp_path(path, "%.*s.%s.h5", (int)(name + stem - output), output, run_id);
}

/* Looking at the output and replacing it must be one step. The lock is a symbolic link to its
 * owner's name, which is atomic on NFS and needs neither flock() nor a disk block. Returns whether
 * it was taken: where it cannot be made, publishing goes on without. */
static bool take_lock(const char *lock)
{
    enum { POLL_MS = 5, STALE_MS = 20000 };
    char self[SP_OWNER_SIZE];
    char holder[SP_OWNER_SIZE] = "";
    sp_owner_self(self);
    for (int waited_ms = 0; symlink(self, lock) < 0; waited_ms += POLL_MS) {
        char owner[SP_OWNER_SIZE] = "";
        if (errno != EEXIST || (readlink(lock, owner, sizeof owner - 1) < 0 && errno != ENOENT))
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

enum occupant {
    NONE_OR_OUTDATED,
    SAME_RUN,
    OUR_LAUNCHER, /* we are a session, and this is the profile of the same job's launcher */
    OTHER_RUN,    /* or any other file that must stay */
};

/* Runs that nobody meant to replace each other: the mpirun commands and requeued attempts of a job,
 * under its default name, and the tasks of an array. */
static bool is_sibling(const char *path, const struct sp_existing *existing,
                       const struct sp_index *index)
{
    char prefix[PATH_MAX];
    sp_path(prefix, "profile-%s.", existing->job_id);
    const char *array = sp_index_property(index, "array_job_id");
    return (*existing->job_id && strncmp(basename(path), prefix, strlen(prefix)) == 0) ||
           (*array && strcmp(array, existing->array_job_id) == 0 &&
            strcmp(sp_index_property(index, "job_id"), existing->job_id) != 0);
}

static enum occupant classify(const char *path, const struct sp_run_folder *folder,
                              const struct sp_index *index, struct sp_existing *existing)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return NONE_OR_OUTDATED;
    if (!S_ISREG(status.st_mode))
        return OTHER_RUN;
    sp_existing_identify(existing, path);
    bool same_job = strcmp(existing->job_key, folder->job_key) == 0;
    if (same_job && strcmp(existing->run_kind, sp_run_kind_name(folder->kind)) != 0)
        return folder->kind == SP_RUN_SESSION ? OUR_LAUNCHER : OTHER_RUN;
    if (!same_job && is_sibling(path, existing, index))
        return OTHER_RUN;
    /* A file server's clock may lag, so the times inside the file count too. */
    int64_t written_ns = status.st_mtim.tv_sec * INT64_C(1000000000) + status.st_mtim.tv_nsec;
    int64_t began_ns =
        folder->created_ns < index->origin_ns ? folder->created_ns : index->origin_ns;
    if (written_ns <= began_ns && existing->end_ns <= began_ns)
        return NONE_OR_OUTDATED;
    if (!same_job)
        return OTHER_RUN;
    /* A job may use an id again once the run that had it is over. */
    if (strcmp(existing->run_id, folder->id) == 0)
        return existing->end_ns < began_ns ? NONE_OR_OUTDATED : SAME_RUN;
    return existing->start_ns > index->origin_ns ? OTHER_RUN : NONE_OR_OUTDATED;
}

static int move_aside(const char *output, const char *run_id)
{
    char side[PATH_MAX];
    if (sp_side_name(side, output, run_id) < 0 || rename(output, side) < 0)
        return -1;
    sp_warn("the program's own session writes %s, so the launcher's profile is now %s", output,
            side);
    return 0;
}

static int publish_locked(const struct sp_draft *draft, const struct sp_index *index,
                          const struct sp_write_request *request, struct sp_write_outcome *outcome)
{
    const struct sp_run_folder *folder = request->folder;
    const char *output = folder->options.output;
    struct sp_existing existing = {0};
    enum occupant occupant = classify(output, folder, index, &existing);
    sp_path(outcome->file, "%s", output);
    if (occupant == OUR_LAUNCHER && move_aside(output, existing.run_id) < 0)
        return -1;
    if (occupant == OTHER_RUN) {
        if (sp_side_name(outcome->file, output, folder->id) < 0)
            return -1;
        occupant = classify(outcome->file, folder, index, &existing);
        if (occupant != SAME_RUN)
            sp_warn("%s belongs to another run, so this profile is %s", output, outcome->file);
    }
    outcome->kept_existing = occupant == SAME_RUN && request->is_merge &&
                             sp_existing_is_richer(&existing, outcome->file, index);
    return outcome->kept_existing ? 0 : rename(draft->path, outcome->file);
}

int sp_draft_publish(const struct sp_draft *draft, const struct sp_index *index,
                     const struct sp_write_request *request, struct sp_write_outcome *outcome,
                     struct sp_error *error)
{
    char lock[PATH_MAX];
    sp_path(lock, "%s.journal/publishing", request->folder->options.output);
    bool locked = take_lock(lock);
    int result = publish_locked(draft, index, request, outcome);
    if (result < 0)
        sp_fail(error, "cannot rename the finished file: %m");
    if (locked)
        unlink(lock);
    return result;
}
