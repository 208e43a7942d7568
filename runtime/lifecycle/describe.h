/* Puts what a profile says about the process and its machine into a recording. Thread-safe, unless
 * the environment changes meanwhile. */
#ifndef SP_LIFECYCLE_DESCRIBE_H
#define SP_LIFECYCLE_DESCRIBE_H

#include "runtime/record/recording.h"

/* Leaves out what `metadata_detail` says, and every secret on the command line. */
void sp_describe_participant(struct sp_recording *recording, const struct sp_options *options);

/* Again, after they have changed. `pinning` says how they came about, or is "". */
void sp_describe_cpus(struct sp_recording *recording, const char *pinning);

#endif
