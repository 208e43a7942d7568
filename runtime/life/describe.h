/* Puts what a profile says about the process and its machine into a recording. Thread-safe, unless
 * the environment changes meanwhile. */
#ifndef SP_LIFE_DESCRIBE_H
#define SP_LIFE_DESCRIBE_H

#include "runtime/record/recording.h"

void sp_describe_member(struct sp_recording *recording, const struct sp_options *options);
void sp_describe_process(struct sp_recording *recording);

/* Again, after they have changed. `pinning` says how they came about, or is "". */
void sp_describe_cpus(struct sp_recording *recording, const char *pinning);

#endif
