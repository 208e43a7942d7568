/* The system's clocks in nanoseconds. Thread-safe and signal-safe. */
#ifndef SP_BASE_TIMES_H
#define SP_BASE_TIMES_H

#include <stdint.h>
#include <time.h>

static inline int64_t sp_timespec_ns(struct timespec time)
{
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static inline int64_t sp_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return sp_timespec_ns(now);
}

/* The instant that many milliseconds from now, on the wall clock, as timed locks want it. */
static inline struct timespec sp_deadline_in_ms(int milliseconds)
{
    int64_t ns = sp_clock_ns(CLOCK_REALTIME) + milliseconds * INT64_C(1000000);
    return (struct timespec){.tv_sec = ns / 1000000000, .tv_nsec = ns % 1000000000};
}

#endif
