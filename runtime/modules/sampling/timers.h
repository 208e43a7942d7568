/* A timer on each thread's CPU clock, whose signal the application can neither see nor block.
 * Thread-safe. */
#ifndef SP_SAMPLING_TIMERS_H
#define SP_SAMPLING_TIMERS_H

#include <stdint.h>
#include <ucontext.h>

#include "runtime/base/error.h"

/* Runs in a signal handler, on the thread whose clock (cpu_clock.h) has moved by `cpu_ns`. errno is
 * kept for it. */
typedef void sp_timer_handler(const ucontext_t *interrupted, int64_t cpu_ns);

/* Times every thread, now and later, or changes the rate. The handler is always the same. */
int sp_timers_start(int hz, sp_timer_handler *handler, struct sp_error *error);

void sp_timers_stop(void);

/* 0, or an errno for which a thread has no timer. */
int sp_timers_failure(void);

#endif
