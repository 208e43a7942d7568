/* The clock that the timers run on.
 *
 * From Linux 5.10 a CPU timer raises its signal only on the way back to user code. Before, it does
 * so at any tick, and a system call that was under way fails with EINTR or comes back short. There
 * the timers count only user time, which grows, and so runs out, only at ticks in user code. */
#ifndef SP_SAMPLING_CPU_CLOCK_H
#define SP_SAMPLING_CPU_CLOCK_H

#include <stdbool.h>
#include <sys/types.h>

#include "runtime/base/error.h"

/* Comes before the rest, which are signal-safe. Fails if no clock is harmless. Not thread-safe. */
int sp_cpu_clock_choose(struct sp_error *error);

bool sp_cpu_clock_counts_system_time(void);

clockid_t sp_cpu_clock_of(pid_t tid);

#endif
