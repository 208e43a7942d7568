/* A program's own runs. session.c also defines the sp_run functions of bindings.h. Thread-safe, and
 * none of the functions here is collective. */
#ifndef SP_LIFECYCLE_SESSION_H
#define SP_LIFECYCLE_SESSION_H

#include <stdbool.h>

#include "runtime/bindings.h"

/* Like sp_run_open(). `rank` counts only where neither MPI nor the job's launcher gives one. */
int sp_session_open(const char *const *settings, unsigned flags, int rank, struct sp_run **run,
                    struct sp_error *error);

/* Drops what this process has recorded for the run, and starts afresh in the same folder, so that
 * other ranks need not do the same. `run` may have been closed. Returns an enum sp_status. */
int sp_session_reset(struct sp_run *run);

/* The channel to which the run's own calls go; NULL if those are the calls of sp_begin(), or if
 * `run` is NULL. */
const struct sp_channel *sp_session_caller(const struct sp_run *run);

/* Tells the profiles that are being recorded of a new binding. */
void sp_sessions_describe_cpus(const char *pinning);

/* At exit, writes the runs that are open, or leaves their journals for scope-merge. Safe in _exit()
 * if `is_normal` is false. */
void sp_sessions_end(int exit_status, bool is_normal);

#endif
