#include "runtime/run/joining.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/base/intern.h"
#include "runtime/base/room.h"
#include "runtime/base/times.h"
#include "runtime/run/folder.h"
#include "runtime/run/manifest.h"
#include "runtime/run/marks.h"
#include "runtime/run/node_folder.h"
#include "runtime/run/observations.h"

/* Fails with EPERM for a file, and for what another user may have put in its place. */
static int make_own_folder(const char *path, mode_t mode, bool may_be_link)
{
    struct stat status;
    if ((mkdir(path, mode) < 0 && errno != EEXIST) || lstat(path, &status) < 0)
        return -1;
    if (sp_is_own(&status) && (S_ISDIR(status.st_mode) || (may_be_link && S_ISLNK(status.st_mode))))
        return 0;
    errno = EPERM;
    return -1;
}

/* A run's folder is private. Whoever could write to its parent could swap it for another. */
static int make_run_folder(const char *path)
{
    char parent[PATH_MAX];
    char place[PATH_MAX];
    sp_path_parent(parent, path);
    sp_path_parent(place, parent);
    /* A run that ends removes the parent once it is empty. */
    for (int attempt = 0;
         make_own_folder(parent, 0755, true) < 0 || make_own_folder(path, 0700, false) < 0;
         attempt++)
        if (errno != ENOENT || attempt == 8 || sp_make_folders(place) < 0)
            return -1;
    return 0;
}

static int make_rank_folder(const char *base, int rank)
{
    char path[PATH_MAX];
    if (make_run_folder(base) < 0 || sp_rank_path(path, base, rank, "") < 0)
        return -1;
    return mkdir(path, 0700);
}

int sp_run_folder_restore_local(const struct sp_run_folder *folder, int rank)
{
    if (folder->node_place)
        return sp_node_folder_make(folder, rank);
    return make_rank_folder(folder->local, rank) == 0 || errno == EEXIST ? 0 : -1;
}

/* Either place may be enough to record in, so both are tried. */
int sp_run_folder_restore(const struct sp_run_folder *folder, int rank)
{
    bool shared = (make_rank_folder(folder->shared, rank) == 0 || errno == EEXIST) &&
                  sp_manifest_write(folder) == 0;
    return sp_run_folder_restore_local(folder, rank) == 0 && shared ? 0 : -1;
}

struct sequence_search {
    const struct sp_run_folder *folder;
    const char *parent;
    int rank, least;
    int joinable; /* the earliest run without this rank, or INT_MAX */
    int unused;   /* after all runs that it cannot join */
};

static int consider_sequence(const char *name, void *context)
{
    struct sequence_search *search = context;
    const struct sp_run_folder *folder = search->folder;
    size_t stem = (size_t)(strrchr(folder->id, '.') + 1 - folder->id);
    if (strncmp(name, folder->id, stem) != 0)
        return 0;
    long sequence = strtol(name + stem, NULL, 10);
    if (sequence < search->least || sequence >= INT_MAX - 1)
        return 0;
    char path[PATH_MAX];
    sp_path(path, "%s/%s/rank-%d", search->parent, name, search->rank);
    bool is_taken = sp_exists(path);
    sp_path(path, "%s/%s/" SP_MARK_CLOSED, search->parent, name);
    is_taken = is_taken || sp_exists(path);
    /* It may have been removed since it was listed. */
    sp_path(path, "%s/%s", search->parent, name);
    if (is_taken && sequence >= search->unused)
        search->unused = (int)sequence + 1;
    else if (!is_taken && sequence < search->joinable && sp_exists(path))
        search->joinable = (int)sequence;
    return 0;
}

static struct sequence_search search_runs(const struct sp_run_folder *folder, const char *parent,
                                          int rank, int least)
{
    struct sequence_search search = {folder, parent, rank, least, INT_MAX, least};
    sp_list_folder(parent, consider_sequence, &search);
    return search;
}

static void unclaim_rank(const struct sp_run_folder *folder, int rank)
{
    char path[PATH_MAX];
    sp_rank_path(path, folder->shared, rank, "");
    rmdir(path);
    rmdir(folder->shared);
}

/* Creating the rank's folder is the claim: of two processes of one rank, one moves on. */
static int claim_rank(struct sp_run_folder *folder, int rank, int least)
{
    char parent[PATH_MAX];
    if (sp_run_folder_locate(folder) < 0)
        return -1;
    sp_path_parent(parent, folder->shared);
    for (;;) {
        struct sequence_search search = search_runs(folder, parent, rank, least);
        folder->sequence = search.joinable < INT_MAX ? search.joinable : search.unused;
        if (sp_run_folder_locate(folder) < 0)
            return -1;
        if (make_rank_folder(folder->shared, rank) < 0) {
            if (errno != EEXIST)
                return -1;
            least = folder->sequence + 1;
            continue;
        }
        /* The run that was in the way may be gone by now, and other ranks have taken its name. */
        if (folder->sequence == least ||
            search_runs(folder, parent, rank, least).joinable > folder->sequence)
            return 0;
        unclaim_rank(folder, rank);
    }
}

/* Journals take at most 1.2 times what the timeline takes in the file, so a fiftieth of the free
 * space keeps the two under a twentieth. */
static uint64_t share_of_budget(const struct sp_run_folder *folder)
{
    enum { JOB_BUDGET = 256 << 20, LEAST_SHARE = 256 << 10, PARTS_OF_FREE_SPACE = 50 };
    uint64_t ranks = (uint64_t)folder->rank_count;
    uint64_t share = JOB_BUDGET / ranks > LEAST_SHARE ? JOB_BUDGET / ranks : LEAST_SHARE;
    if (folder->kind == SP_RUN_SESSION)
        share = UINT64_C(2) << 30;
    uint64_t room = sp_free_space(folder->shared) / PARTS_OF_FREE_SPACE / ranks;
    /* Three digits in base 2, so that ranks which look at different moments mostly agree. */
    while (__builtin_popcountll(room) > 1 && (room & -room) < room / 8)
        room &= room - 1;
    return share < room ? share : room;
}

/* Ranks may see the output by other paths or file systems, but all readers go by the manifest. */
static int settle_in(struct sp_run_folder *folder, const struct sp_job *job)
{
    struct sp_run_folder stated;
    if (folder->has_default_size)
        folder->options.max_size = share_of_budget(folder);
    folder->node_place = !folder->options.journal_dir[0] && !sp_is_safe_to_map(folder->shared);
    folder->output_hash = sp_hash(folder->options.output, strlen(folder->options.output));
    bool is_remote = folder->node_place;
    int result = sp_manifest_write(folder);
    folder->node_place = 0;
    if (result == 0 && is_remote && sp_observer_can_start() &&
        sp_manifest_read(&stated, folder->shared) == 0 && stated.node_place) {
        folder->output_hash = stated.output_hash;
        sp_node_folder_choose(folder, job->rank, job->local_size);
    }
    return result;
}

/* A rank that withdraws takes the run's folder with it, even as another rank enters. */
static int enter_run(struct sp_run_folder *folder, const struct sp_job *job)
{
    int least = folder->sequence;
    for (int attempt = 0; claim_rank(folder, job->rank, least) < 0 || settle_in(folder, job) < 0;
         attempt++) {
        if (errno != ENOENT || attempt == 32)
            return -1;
        unclaim_rank(folder, job->rank);
    }
    return 0;
}

static int check_output(const char *output, struct sp_error *error)
{
    /* Leaves room for the names that are made from it. */
    enum { MAX_NAME = 200, MAX_PATH = PATH_MAX - 512 };
    const char *name = basename(output);
    struct stat status;
    bool exists = stat(output, &status) == 0;
    errno = EINVAL;
    if (strlen(name) > MAX_NAME || strlen(output) > MAX_PATH)
        return sp_fail(error, "the output's name is longer than %d bytes, or its path than %d",
                       MAX_NAME, MAX_PATH);
    if (!*name || (exists && S_ISDIR(status.st_mode)))
        return sp_fail(error, "cannot write %s: it is a folder; give a file name", output);
    if (exists && !S_ISREG(status.st_mode))
        return sp_fail(error, "cannot write %s: it is not a regular file", output);
    if (exists && access(output, W_OK) < 0 && errno != ENOENT)
        return sp_fail(error, "cannot write %s: %m", output);
    return 0;
}

int sp_run_folder_join(struct sp_run_folder *folder, const struct sp_options *options,
                       const struct sp_job *job, enum sp_run_kind kind, int first_sequence,
                       struct sp_error *error)
{
    *folder = (struct sp_run_folder){.options = *options,
                                     .kind = kind,
                                     .sequence = first_sequence,
                                     .rank_count = job->size,
                                     .has_default_size = options->max_size == SP_SIZE_AUTO,
                                     .created_ns = sp_clock_ns(CLOCK_REALTIME)};
    memcpy(folder->job_key, job->key, sizeof folder->job_key);
    if (job->size > SP_MAX_RANKS) {
        errno = ERANGE;
        return sp_fail(error, "a job can have at most %d ranks", SP_MAX_RANKS);
    }
    if (sp_path_absolute(folder->options.output, options->output) < 0 ||
        (options->journal_dir[0] &&
         sp_path_absolute(folder->options.journal_dir, options->journal_dir) < 0))
        return sp_fail(error, "cannot write %s: %m", options->output);
    if (options->archive[0] && sp_path_absolute(folder->options.archive, options->archive) < 0) {
        folder->options.archive[0] = '\0';
        if (job->rank == 0)
            sp_warn("the profile will not be archived (%m): %s", options->archive);
    }
    if (check_output(folder->options.output, error) < 0)
        return -1;

    bool has_entered = enter_run(folder, job) == 0;
    if (has_entered &&
        (!options->journal_dir[0] || sp_run_folder_restore_local(folder, job->rank) == 0))
        return 0;
    if (errno == EPERM)
        sp_fail(error,
                "cannot keep journals in %s: it, or the folder around it, is not your own folder",
                has_entered ? folder->local : folder->shared);
    else if (has_entered)
        sp_fail(error, "cannot keep journals in %s: %m", folder->options.journal_dir);
    else
        sp_fail(error, "cannot write %s: %m", folder->options.output);
    /* Nothing is removed through a folder that was refused. */
    int cause = errno;
    if (errno == EPERM && has_entered)
        folder->options.journal_dir[0] = '\0';
    if (errno != EPERM || has_entered)
        sp_run_folder_withdraw(folder, job->rank);
    errno = cause == ENOTDIR || cause == ENAMETOOLONG ? EINVAL : cause;
    return -1;
}
