/* Pinning from inside the application. Not thread-safe. */
#ifndef SP_LIFECYCLE_PINNING_H
#define SP_LIFECYCLE_PINNING_H

#include "runtime/base/error.h"
#include "runtime/base/job.h"
#include "runtime/base/options.h"
#include "runtime/plugins/placement.h"

int sp_pinning_apply(const struct sp_options *options, const struct sp_job *job,
                     struct sp_error *error);

/* What sp_pinning_apply() last did in this process, or NULL. */
const struct sp_placement *sp_pinning_last(void);

#endif
