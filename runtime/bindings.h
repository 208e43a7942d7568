/* What language bindings use besides scope_profiler.h. Not installed: a binding is built with the
 * library. Thread-safe, except that one run must not be written or closed by two threads at once.
 */
#ifndef SP_BINDINGS_H
#define SP_BINDINGS_H

#include <limits.h>
#include <stdbool.h>

#include "runtime/base/error.h"
#include "runtime/scope_profiler.h"

/* A run of the program's own, with its options, journal and output. */
struct sp_run;

enum sp_run_flags {
    /* sp_begin() and sp_end() record into it. Other runs get only sp_run_begin(). */
    SP_RUN_DEFAULT = 1,
    /* It has the root region, on the opening thread. */
    SP_RUN_ROOT = 2,
    /* If it is still open at exit it is written. Otherwise its journal is left for scope-merge,
     * or dropped if the run has been written before. */
    SP_RUN_WRITE_AT_EXIT = 4,
    /* No warning if its output cannot be written. */
    SP_RUN_QUIET = 8,
};

/* `settings` is name, value, name, value, ..., NULL, with the long option names of base/options.c;
 * they override the SCOPE_PROFILER_* variables. Returns SP_OK, SP_ERR_INVALID_ARGUMENT for a bad
 * setting, or SP_ERR_IO for an output whose name is a mistake. Without the room or the rights to
 * write it, this warns and gives a run that has ended. Not collective. */
SP_PRIVATE int sp_run_open(const char *const *settings, unsigned flags, struct sp_run **run,
                           struct sp_error *error);

enum sp_write_flags {
    SP_WRITE_QUIET = 1, /* no summary */
    SP_WRITE_ALONE = 2, /* leaving by an exception: wait for no rank, and release those who wait */
    SP_WRITE_LAST = 4,  /* stop recording; otherwise this is a checkpoint */
};

struct sp_write_result {
    bool is_root;        /* this process is rank 0, or the only rank that took part */
    bool written;        /* the file is there; if not, a rank that leaves later writes it */
    char file[PATH_MAX]; /* absolute */
};

/* Writes what was recorded since the run opened or was last written. Collective as sp_finalize()
 * is, and may block for seconds. Failures are reported on stderr and return SP_ERR_IO. In a forked
 * child it only ends the child's part. `exit_status` is -1 unless the run ends by a failure. */
SP_PRIVATE int sp_run_write(struct sp_run *run, unsigned flags, int exit_status,
                            struct sp_write_result *result);

/* Stops recording, drops what was not written, and frees the run. Accepts NULL. */
SP_PRIVATE void sp_run_close(struct sp_run *run);

/* The line of text by which other processes of this node can join the run, to be freed. It is NULL
 * if the run has ended or is another process's. After a checkpoint it leads nowhere until the next
 * region begins, unless it `is_needed_now`. It waits while another thread writes any run. */
SP_PRIVATE char *sp_run_address(struct sp_run *run, bool is_needed_now);

/* Records into that run as a forked child would, unless it has ended or this process does already.
 * Returns the new run, to be closed, or NULL. With SP_RUN_DEFAULT the library keeps the run. */
SP_PRIVATE struct sp_run *sp_run_join(const char *address, unsigned flags);

/* The absolute output path, owned by the run. */
SP_PRIVATE const char *sp_run_output(const struct sp_run *run);

/* Like sp_begin() and sp_end(), for `run` (which may be NULL) and the launcher's run. */
SP_PRIVATE int sp_run_begin(struct sp_run *run, int region);
SP_PRIVATE int sp_run_end(struct sp_run *run, int region);

/* Whether this process runs under scope-launch. */
SP_PRIVATE bool sp_is_launched(void);

#endif
