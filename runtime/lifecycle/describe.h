/* Puts what a profile says about the process and its machine into a recording. Thread-safe, unless
 * the environment changes meanwhile. */
#ifndef SP_LIFECYCLE_DESCRIBE_H
#define SP_LIFECYCLE_DESCRIBE_H

#include "runtime/record/recording.h"

/* Describes the process, without what `metadata_detail` withholds or any secret on its command
 * line. */
void sp_describe_participant(struct sp_recording *recording, const struct sp_options *options);

/* Describes the process's CPUs anew, after they have changed. `pinning` says how they came about,
 * or is "". */
void sp_describe_cpus(struct sp_recording *recording, const char *pinning);

#endif
