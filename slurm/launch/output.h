/* Finds the run a place for its profile and journals. Not collective: ranks that meet the same
 * obstacles come to the same place. */
#ifndef SP_LAUNCH_OUTPUT_H
#define SP_LAUNCH_OUTPUT_H

#include "runtime/base/job.h"
#include "runtime/run/layout.h"
#include "slurm/launch/announce.h"
#include "slurm/launch/arguments.h"

/* Joins the run where the options say, or else in another place, which a warning names. Fails with
 * errno EINVAL for a mistake in the options, and with another if no place can be written. */
int sp_output_join(struct sp_run_folder *folder, const struct sp_arguments *arguments,
                   const struct sp_job *job, struct sp_warnings *warnings, struct sp_error *error);

#endif
