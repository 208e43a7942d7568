/* What a write is asked for, and what came of it. */
#ifndef SP_WRITER_REQUEST_H
#define SP_WRITER_REQUEST_H

#include "runtime/run/folder.h"

struct sp_write_request {
    const struct sp_run_folder *folder; /* member 0's options count */
    const char *mpi_version;            /* of the application, or NULL */
    const char *archive_of;             /* or NULL; write only the archive's copy of this profile */
    const char *into;                   /* or NULL; write this file, and nothing anywhere else */
    bool is_merge;                      /* scope-merge, and not the job itself */
    bool job_ended;                     /* ranks on nodes that we cannot ask are dead */
    bool skips_timeline; /* quick: no event is read, and a note says that they are to come */
    bool quiet;
};

/* What a rank may be. */
enum sp_rank_condition {
    SP_DAMAGED,
    SP_CHANGING,
    SP_AT_WORK, /* unfinished, and known to be running */
    SP_MISSING,
    SP_OUT_OF_SIGHT, /* it did start, and another node may have journals that we lack */
    SP_CONDITIONS
};

/* Plain data, the same on all members. */
struct sp_write_outcome {
    char file[PATH_MAX];
    bool kept_existing; /* the file already held more than the journals give, and is unchanged */
    bool lost_timeline;
    int64_t ranks[SP_CONDITIONS]; /* how many */
};

#endif
