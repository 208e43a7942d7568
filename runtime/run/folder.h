/* Where a run keeps its journals, and the marks by which its ranks coordinate outside MPI:
 *
 *     <output>.journal/<run id>/manifest      options and number of ranks
 *                              /rank-<N>/     one journal per process of rank N, and its marks
 *
 * With --journal-dir the journals are in a like tree there until the rank leaves; the marks are
 * always beside the output. No function uses the heap or keeps state. */
#ifndef SP_RUN_FOLDER_H
#define SP_RUN_FOLDER_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "runtime/base/error.h"
#include "runtime/base/job.h"
#include "runtime/base/options.h"

enum sp_run_kind { SP_RUN_LAUNCH, SP_RUN_SESSION };

enum { SP_RUN_ID_SIZE = 96, SP_MAX_RANKS = 1 << 24 };

/* Plain data. */
struct sp_run_folder {
    struct sp_options options; /* `output`, `journal_dir` and `archive` are absolute */
    char id[SP_RUN_ID_SIZE];   /* <job key>.<launch|session>.<sequence number> */
    char job_key[64];
    enum sp_run_kind kind;
    int sequence;
    int rank_count;
    bool lost_manifest;    /* it is damaged, so the options are the defaults */
    int64_t created_ns;    /* wall clock, when the first rank arrived */
    char shared[PATH_MAX]; /* the run's folder beside the output */
    char local[PATH_MAX];  /* where running ranks keep journals; `shared` without --journal-dir */
};

/* Joins the job's earliest run, from `first_sequence` on, that this rank is not yet part of, or
 * starts a new one. Creates the rank's folders. */
int sp_run_folder_join(struct sp_run_folder *folder, const struct sp_options *options,
                       const struct sp_job *job, enum sp_run_kind kind, int first_sequence,
                       struct sp_error *error);

/* Undoes sp_run_folder_join(): removes the rank's folders, and the run's if no rank is left. */
void sp_run_folder_withdraw(const struct sp_run_folder *folder, int rank);

/* Fills in `id`, `shared` and `local` from the other fields. */
int sp_run_folder_locate(struct sp_run_folder *folder);

/* Creates the run's and the rank's folders again, if someone removed them. */
int sp_run_folder_restore(const struct sp_run_folder *folder, int rank);

/* Opens a run of `output`, an absolute path: the one named `id`, or with NULL the newest. Fails
 * with errno ENOENT if there is none. The files may have been moved since the run. */
int sp_run_folder_open(struct sp_run_folder *folder, const char *output, const char *id,
                       struct sp_error *error);

/* The path of `name` in a rank's folder under `base`, which is folder->shared or folder->local.
 * An empty name gives the folder. */
int sp_rank_path(char path[PATH_MAX], const char *base, int rank, const char *name);

enum sp_rank_presence { SP_RANK_ABSENT, SP_RANK_PRESENT, SP_RANK_LEFT };

enum sp_rank_presence sp_rank_presence(const struct sp_run_folder *folder, int rank);

/* Whether this node has journals of the run in another place than beside the output. */
bool sp_run_folder_is_split(const struct sp_run_folder *folder);

/* Copies a rank's node-local journals beside the output. Does nothing if this node has none. */
int sp_run_folder_stage(const struct sp_run_folder *folder, int rank);

/* Removes a rank's node-local journals. */
void sp_run_folder_remove_local(const struct sp_run_folder *folder, int rank);

/* Whether it is known that the ranks which are absent now will never come. */
bool sp_run_folder_is_closed(const struct sp_run_folder *folder);

/* Removes the run's folders, as far as this node sees them, and <output>.journal if it is then
 * empty. */
void sp_run_folder_remove(const struct sp_run_folder *folder);

#endif
