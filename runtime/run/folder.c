#include "runtime/run/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/run/manifest.h"
#include "runtime/run/marks.h"

static const char *const kind_names[] = {[SP_RUN_LAUNCH] = "launch", [SP_RUN_SESSION] = "session"};

int sp_run_folder_locate(struct sp_run_folder *folder)
{
    const struct sp_options *options = &folder->options;
    snprintf(folder->id, sizeof folder->id, "%s.%s.%d", folder->job_key, kind_names[folder->kind],
             folder->sequence);
    if (sp_path(folder->shared, "%s.journal/%s", options->output, folder->id) < 0)
        return -1;
    if (!options->journal_dir[0])
        return sp_path(folder->local, "%s", folder->shared);
    return sp_path(folder->local, "%s/%s.journal/%s", options->journal_dir,
                   basename(options->output), folder->id);
}

/* Where root is squashed, its files are nobody's. */
static bool is_own(const struct stat *status)
{
    enum { NOBODY = 65534 };
    return status->st_uid == geteuid() || (geteuid() == 0 && status->st_uid >= NOBODY);
}

/* Fails with EPERM for what another user may have put in its place. */
static int make_own_folder(const char *path, mode_t mode, bool may_be_link)
{
    struct stat status;
    if ((mkdir(path, mode) < 0 && errno != EEXIST) || lstat(path, &status) < 0)
        return -1;
    if (is_own(&status) && (S_ISDIR(status.st_mode) || may_be_link))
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

/* Either place may be enough to record in, so both are tried. */
int sp_run_folder_restore(const struct sp_run_folder *folder, int rank)
{
    bool shared = (make_rank_folder(folder->shared, rank) == 0 || errno == EEXIST) &&
                  sp_manifest_write(folder) == 0;
    bool local = make_rank_folder(folder->local, rank) == 0 || errno == EEXIST;
    return shared && local ? 0 : -1;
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

/* A rank that withdraws takes the run's folder with it, even as another rank enters. */
static int enter_run(struct sp_run_folder *folder, int rank)
{
    int least = folder->sequence;
    for (int attempt = 0; claim_rank(folder, rank, least) < 0 || sp_manifest_write(folder) < 0;
         attempt++) {
        if (errno != ENOENT || attempt == 32)
            return -1;
        unclaim_rank(folder, rank);
    }
    return 0;
}

static int check_output(const char *output, struct sp_error *error)
{
    /* Leaves room for the names that are made from it. */
    enum { MAX_NAME = 200, MAX_PATH = PATH_MAX - 512 };
    const char *name = basename(output);
    struct stat status;
    if (strlen(name) > MAX_NAME || strlen(output) > MAX_PATH)
        return sp_fail(error, "the output's name is longer than %d bytes, or its path than %d",
                       MAX_NAME, MAX_PATH);
    bool exists = stat(output, &status) == 0;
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
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    *folder = (struct sp_run_folder){.options = *options,
                                     .kind = kind,
                                     .sequence = first_sequence,
                                     .rank_count = job->size,
                                     .created_ns = now.tv_sec * INT64_C(1000000000) + now.tv_nsec};
    memcpy(folder->job_key, job->key, sizeof folder->job_key);
    if (job->size > SP_MAX_RANKS)
        return sp_fail(error, "a job can have at most %d ranks", SP_MAX_RANKS);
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

    bool has_entered = enter_run(folder, job->rank) == 0;
    if (has_entered && (make_rank_folder(folder->local, job->rank) == 0 || errno == EEXIST))
        return 0;
    if (errno == EPERM)
        sp_fail(error, "cannot keep journals in %s: it, or the folder around it, is not your own",
                has_entered ? folder->local : folder->shared);
    else if (has_entered)
        sp_fail(error, "cannot keep journals in %s: %m", folder->options.journal_dir);
    else
        sp_fail(error, "cannot write %s: %m", folder->options.output);
    /* Nothing is removed through a folder that was refused. */
    if (errno == EPERM && has_entered)
        folder->options.journal_dir[0] = '\0';
    if (errno != EPERM || has_entered)
        sp_run_folder_withdraw(folder, job->rank);
    return -1;
}

struct newest_search {
    const char *output;
    int64_t created_ns;
    char id[SP_RUN_ID_SIZE];
};

/* A manifest names folders to write to and to remove, so a stranger's is not read. */
static int check_run(const char *path)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return -1;
    if (S_ISDIR(status.st_mode) && (is_own(&status) || geteuid() == 0))
        return 0;
    errno = EACCES;
    return -1;
}

static int read_run(struct sp_run_folder *folder, const char *output, const char *id)
{
    char path[PATH_MAX];
    if (sp_path(path, "%s.journal/%s", output, id) < 0 || check_run(path) < 0 ||
        sp_manifest_read(folder, path) < 0)
        return -1;
    /* Node-local journals are filed under the name that the output had. */
    if (sp_run_folder_locate(folder) < 0)
        return -1;
    sp_path(folder->options.output, "%s", output);
    sp_path(folder->shared, "%s", path);
    return folder->options.journal_dir[0] ? 0 : sp_path(folder->local, "%s", path);
}

static int consider_newest(const char *name, void *context)
{
    struct newest_search *search = context;
    struct sp_run_folder folder;
    if (strlen(name) < sizeof search->id && read_run(&folder, search->output, name) == 0 &&
        folder.created_ns > search->created_ns) {
        search->created_ns = folder.created_ns;
        memcpy(search->id, name, strlen(name) + 1);
    }
    return 0;
}

int sp_run_folder_open(struct sp_run_folder *folder, const char *output, const char *id,
                       struct sp_error *error)
{
    struct newest_search search = {output, -1, ""};
    if (!id) {
        char parent[PATH_MAX];
        sp_path(parent, "%s.journal", output);
        if (sp_list_folder(parent, consider_newest, &search) < 0 && errno != ENOENT)
            return sp_fail(error, "cannot read %s: %m", parent);
        if (!search.id[0]) {
            errno = ENOENT;
            return sp_fail(error, "there are no journals in %s", parent);
        }
        id = search.id;
    }
    if (read_run(folder, output, id) < 0)
        return sp_fail(error, "cannot read the run %s.journal/%s: %m", output, id);
    return 0;
}

enum sp_rank_presence sp_rank_presence(const struct sp_run_folder *folder, int rank)
{
    if (sp_rank_has_mark(folder, rank, SP_MARK_LEFT))
        return SP_RANK_LEFT;
    return sp_rank_has_mark(folder, rank, "") ? SP_RANK_PRESENT : SP_RANK_ABSENT;
}

struct staging {
    const struct sp_run_folder *folder;
    int rank;
    int cause; /* errno of a failed copy */
};

static int stage_file(const char *name, void *context)
{
    struct staging *staging = context;
    char path[PATH_MAX];
    sp_rank_path(path, staging->folder->local, staging->rank, name);
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    sp_rank_path(path, staging->folder->shared, staging->rank, name);
    if (fd < 0 || sp_copy_file(fd, path) < 0)
        staging->cause = errno;
    if (fd >= 0)
        close(fd);
    return 0;
}

bool sp_run_folder_is_split(const struct sp_run_folder *folder)
{
    struct stat shared;
    struct stat local;
    return folder->options.journal_dir[0] && stat(folder->local, &local) == 0 &&
           (stat(folder->shared, &shared) < 0 || shared.st_dev != local.st_dev ||
            shared.st_ino != local.st_ino);
}

int sp_run_folder_stage(const struct sp_run_folder *folder, int rank)
{
    char path[PATH_MAX];
    struct staging staging = {folder, rank, 0};
    sp_rank_path(path, folder->local, rank, "");
    if (!sp_run_folder_is_split(folder) || !sp_exists(path))
        return 0;
    if (sp_list_folder(path, stage_file, &staging) < 0)
        return -1;
    errno = staging.cause;
    return staging.cause ? -1 : 0;
}

bool sp_run_folder_is_closed(const struct sp_run_folder *folder)
{
    return sp_run_has_mark(folder, SP_MARK_CLOSED);
}

/* Removes a run's folder and <output>.journal, each if it is empty. */
static void prune(const char *run)
{
    char parent[PATH_MAX];
    rmdir(run);
    sp_path_parent(parent, run);
    rmdir(parent);
}

void sp_run_folder_remove_local(const struct sp_run_folder *folder, int rank)
{
    char path[PATH_MAX];
    if (sp_run_folder_is_split(folder) && sp_rank_path(path, folder->local, rank, "") == 0) {
        sp_remove_tree(path);
        prune(folder->local);
    }
}

static int is_rank(const char *name, void *context)
{
    (void)context;
    return strncmp(name, "rank-", 5) == 0;
}

void sp_run_folder_withdraw(const struct sp_run_folder *folder, int rank)
{
    char path[PATH_MAX];
    if (!folder->shared[0] || sp_rank_path(path, folder->shared, rank, "") < 0)
        return;
    sp_run_folder_remove_local(folder, rank);
    sp_remove_tree(path);
    if (sp_list_folder(folder->shared, is_rank, NULL) == 0)
        sp_remove_tree(folder->shared);
    prune(folder->shared);
}

static int locate_remains(char path[PATH_MAX], const struct sp_run_folder *folder)
{
    char parent[PATH_MAX];
    sp_path_parent(parent, folder->shared);
    return sp_path(path, "%s/.removed-%s", parent, basename(folder->shared));
}

void sp_run_folder_remove(const struct sp_run_folder *folder)
{
    /* The manifest goes first, so that a removal cut short leaves nothing that could be merged. */
    sp_manifest_remove(folder);
    if (sp_run_folder_is_split(folder))
        sp_remove_tree(folder->local);
    if (folder->options.journal_dir[0])
        prune(folder->local);
    /* The name goes in one step, or a rank's next program would join what is half removed. */
    char remains[PATH_MAX];
    bool is_renamed = locate_remains(remains, folder) == 0 && sp_remove_tree(remains) == 0 &&
                      rename(folder->shared, remains) == 0;
    const char *path = is_renamed ? remains : folder->shared;
    /* A rank that is slow to leave may still add a mark. */
    for (int attempt = 1; sp_remove_tree(path) < 0 && is_renamed && attempt < 4;)
        attempt++;
    prune(path);
}

void sp_run_folder_help_to_remove(const struct sp_run_folder *folder, int rank)
{
    char remains[PATH_MAX];
    char path[PATH_MAX];
    if (locate_remains(remains, folder) == 0 && sp_rank_path(path, remains, rank, "") == 0)
        sp_remove_tree(path);
}
