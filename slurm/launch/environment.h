/* The variables that bring the profiler into the application. */
#ifndef SP_LAUNCH_ENVIRONMENT_H
#define SP_LAUNCH_ENVIRONMENT_H

#include "runtime/base/error.h"
#include "runtime/base/options.h"
#include "slurm/launch/announce.h"

/* Adds to LD_PRELOAD, PYTHONPATH and ASAN_OPTIONS, keeping what is there. Turns off, with a
 * warning, an option that needs a file which the installation lacks. Not thread-safe. */
int sp_environment_inject(struct sp_options *options, struct sp_warnings *warnings,
                          struct sp_error *error);

#endif
