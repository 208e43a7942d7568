/* Measures where this process's clock stands on the job's time axis, and keeps that in journals.
 * The axis is rank 0's monotonic clock, set once to its wall clock. Thread-safe. */
#ifndef SP_LIFECYCLE_TIME_AXIS_H
#define SP_LIFECYCLE_TIME_AXIS_H

#include "runtime/plugins/mpi.h"
#include "runtime/record/recording.h"

/* Collective over `communicator`, one of our own. The recording keeps the result in `slot`. Returns
 * whether there is one. */
bool sp_time_axis_measure(const struct sp_mpi_plugin *mpi, struct sp_recording *recording,
                          enum sp_comparison_slot slot, const void *communicator);

/* Makes the process's latest measurement the recording's first, if it lacks one. Not collective. */
void sp_time_axis_recall(struct sp_recording *recording);

#endif
