/* Samples the process's allocations into its recordings. */
#ifndef SP_MEMORY_TRACKING_H
#define SP_MEMORY_TRACKING_H

#include "runtime/record/recording.h"

/* From now until the recording is sealed. A failure is a note in the profile. The caller has the
 * channels locked. */
void sp_memory_track(struct sp_recording *recording);

/* Reads the resident set size for the recordings that are tracked, unless their last reading is
 * younger than `spacing_ns`. Signal-safe. */
void sp_memory_note_resident(int64_t spacing_ns);

#endif
