/* What a write is asked for, and what came of it. */
#ifndef SP_WRITER_REQUEST_H
#define SP_WRITER_REQUEST_H

#include "runtime/run/folder.h"

struct sp_write_request {
    const struct sp_run_folder *folder; /* member 0's options count */
    const char *mpi_version;            /* of the application, or NULL */
    const char *archive_of;             /* the writer's own: the profile whose small copy this is */
    bool is_merge;                      /* scope-merge, and not the job itself */
    bool job_ended;                     /* ranks on nodes that we cannot ask are dead */
    bool quiet;
};

/* Plain data, the same on all members. */
struct sp_write_outcome {
    char file[PATH_MAX];
    bool kept_existing; /* the file already held more than the journals give, and is unchanged */
    bool lost_timeline;
    /* Numbers of ranks: */
    int64_t damaged;
    int64_t changing;
    int64_t at_work; /* unfinished, and known to be running */
    int64_t missing;
    int64_t out_of_sight; /* missing, but they did start and may have journals on another node */
};

#endif
