/* How a rank finds the run that it belongs to, and makes its folders there. Thread-safe: no
 * function uses the heap or keeps state. Not collective. */
#ifndef SP_RUN_JOINING_H
#define SP_RUN_JOINING_H

#include "runtime/base/error.h"
#include "runtime/base/job.h"
#include "runtime/run/layout.h"

/* Joins the job's earliest run, from `first_sequence` on, that this rank is not yet part of, or
 * starts a new one. Creates the rank's folders. On failure errno is EINVAL if the user's name for
 * the output or the journals is a mistake, and another if room, rights or the like are lacking. */
int sp_run_folder_join(struct sp_run_folder *folder, const struct sp_options *options,
                       const struct sp_job *job, enum sp_run_kind kind, int first_sequence,
                       struct sp_error *error);

/* Creates the run's and the rank's folders again, if someone removed them. */
int sp_run_folder_restore(const struct sp_run_folder *folder, int rank);

/* Creates only the folder in which the rank records again, so it never waits for a file server. */
int sp_run_folder_restore_local(const struct sp_run_folder *folder, int rank);

#endif
