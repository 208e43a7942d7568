/* Samples the CPU time of every thread, for the recordings that ask for it. Thread-safe. */
#ifndef SP_SAMPLING_SAMPLER_H
#define SP_SAMPLING_SAMPLER_H

#include "runtime/record/recording.h"

/* Lasts as long as the recording. The process has one rate, the highest that was asked for. A
 * failure is reported in the profile. Call it with the channels locked. */
int sp_sampler_start(struct sp_recording *recording, int hz);

/* Keeps the timers running, slowly if no time is sampled, and has their signal handler call `tick`,
 * of which the process has one. Each call is ended by one of the second. Call the first with the
 * channels locked. */
int sp_sampler_begin_ticks(void (*tick)(void), struct sp_error *error);
void sp_sampler_end_ticks(void);

#endif
