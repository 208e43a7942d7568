/* The variables that bring the profiler into the application. */
#ifndef SP_LAUNCH_ENVIRONMENT_H
#define SP_LAUNCH_ENVIRONMENT_H

#include "runtime/base/error.h"
#include "runtime/base/options.h"

/* Adds to LD_PRELOAD, PYTHONPATH and ASAN_OPTIONS, keeping what is there. Not thread-safe. */
int sp_environment_inject(const struct sp_options *options, struct sp_error *error);

#endif
