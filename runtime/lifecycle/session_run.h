/* A program's own run, for session.c, which opens and ends it, and for session_access.c. */
#ifndef SP_LIFECYCLE_SESSION_RUN_H
#define SP_LIFECYCLE_SESSION_RUN_H

#include "runtime/lifecycle/participant.h"

struct sp_run {
    struct sp_participant participant;
    struct sp_options options;
    unsigned flags;
    bool has_folder; /* the rank has joined participant.folder, and not yet left it */
    bool was_written, has_ended;
    bool is_unowned; /* sp_run_join() gave it to nobody */
    /* A checkpoint ends a segment of the run. This one is being written, while the next is
     * recorded. */
    struct sp_participant written;
};

#endif
