/* Works out a program's own run from its settings: options, job, pinning and counters. */
#ifndef SP_LIFECYCLE_SETUP_H
#define SP_LIFECYCLE_SETUP_H

#include "runtime/base/error.h"
#include "runtime/lifecycle/participant.h"
#include "runtime/plugins/placement.h"

/* Fills in the zeroed participant but for its channel, and `options`, with an absolute output.
 * `settings` and `rank` are those of sp_session_open(). Not thread-safe. */
int sp_setup_participant(struct sp_participant *participant, struct sp_options *options,
                         const char *const *settings, int rank, struct sp_error *error);

/* This process's place in its job, by MPI if that is running. */
void sp_setup_job(struct sp_job *job, int rank);

/* Pins this process from inside the application. Not thread-safe. */
int sp_pinning_apply(const struct sp_options *options, const struct sp_job *job,
                     struct sp_error *error);

/* What sp_pinning_apply() last did in this process, or NULL. */
const struct sp_placement *sp_pinning_last(void);

#endif
