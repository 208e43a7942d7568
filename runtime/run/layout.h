/* Where a run keeps its journals, and the marks that marks.h lists:
 *
 *     <output>.journal/<run id>/manifest      options and number of ranks
 *                              /rank-<N>/     one journal per process of rank N, its marks, and
 *                                             what they have spent of its budget
 *
 * With --journal-dir the journals are in a like tree there until the rank leaves. With an output on
 * a file server they are on the node (node_folder.h), and the rank's observer mirrors them. The
 * marks between ranks are always beside the output. No function uses the heap or keeps state. */
#ifndef SP_RUN_LAYOUT_H
#define SP_RUN_LAYOUT_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "runtime/base/files.h"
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
    int node_place;        /* which one has `local`, if that is mirrored; else 0 */
    uint64_t output_hash;  /* of the path that the output had then, which names `local` there */
    bool has_default_size; /* options.max_size is the rank's share of the run's budget */
    bool lost_manifest;    /* it is damaged, so the options are the defaults */
    int64_t created_ns;    /* wall clock, when the first rank arrived */
    char shared[PATH_MAX]; /* the run's folder beside the output */
    char local[PATH_MAX];  /* where running ranks keep journals; often the same as `shared` */
};

static inline bool sp_run_folder_has_local(const struct sp_run_folder *folder)
{
    return folder->options.journal_dir[0] || folder->node_place;
}

/* The path of `name` in a rank's folder under `base`, which is folder->shared or folder->local.
 * An empty name gives the folder. */
static inline int sp_rank_path(char path[PATH_MAX], const char *base, int rank, const char *name)
{
    return sp_path(path, "%s/rank-%d%s%s", base, rank, *name ? "/" : "", name);
}

#endif
