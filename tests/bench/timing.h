/* What the programs that time single calls share. */
#ifndef BENCH_TIMING_H
#define BENCH_TIMING_H

#include <stdlib.h>
#include <time.h>

enum { ROUNDS = 21 };

/* The thread's CPU time, in the kernel too, so that other processes do not count. */
static inline double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* The nanoseconds of two clock_gettime calls. */
static inline double time_clock(int passes)
{
    struct timespec instant;
    double start = now_ns();
    for (int i = 0; i < passes; i++) {
        clock_gettime(CLOCK_MONOTONIC, &instant);
        clock_gettime(CLOCK_MONOTONIC, &instant);
    }
    return (now_ns() - start) / passes;
}

static inline int compare(const void *a, const void *b)
{
    double difference = *(const double *)a - *(const double *)b;
    return (difference > 0) - (difference < 0);
}

static inline double median(double samples[ROUNDS])
{
    qsort(samples, ROUNDS, sizeof *samples, compare);
    return samples[ROUNDS / 2];
}

#endif
