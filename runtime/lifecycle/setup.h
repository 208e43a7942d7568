/* Works out a program's own run from its settings: options, job, pinning and counters. */
#ifndef SP_LIFE_SETUP_H
#define SP_LIFE_SETUP_H

#include "runtime/base/error.h"
#include "runtime/life/member.h"

/* Fills in the zeroed member but for its channel, and `options`, with an absolute output.
 * `settings` and `rank` are those of sp_session_open(). Not thread-safe. */
int sp_setup_member(struct sp_member *member, struct sp_options *options,
                    const char *const *settings, int rank, struct sp_error *error);

/* This process's place in its job, by MPI if that is running. */
void sp_setup_job(struct sp_job *job, int rank);

#endif
