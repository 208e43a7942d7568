/* Prints the nanoseconds that an empty region takes, and those of two clock_gettime calls. */
#include <scope_profiler.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { PASSES = 500000, ROUNDS = 21 };

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double time_regions(int region)
{
    double start = now_ns();
    for (int i = 0; i < PASSES; i++) {
        sp_begin(region);
        sp_end(region);
    }
    return (now_ns() - start) / PASSES;
}

static double time_clock(void)
{
    struct timespec instant;
    double start = now_ns();
    for (int i = 0; i < PASSES; i++) {
        clock_gettime(CLOCK_MONOTONIC, &instant);
        clock_gettime(CLOCK_MONOTONIC, &instant);
    }
    return (now_ns() - start) / PASSES;
}

static int compare(const void *a, const void *b)
{
    double difference = *(const double *)a - *(const double *)b;
    return (difference > 0) - (difference < 0);
}

static double median(double samples[ROUNDS])
{
    qsort(samples, ROUNDS, sizeof *samples, compare);
    return samples[ROUNDS / 2];
}

int main(void)
{
    if (sp_init("profile", 0) != SP_OK)
        return 1;
    int region = sp_region("empty");
    double regions[ROUNDS];
    double clocks[ROUNDS];
    time_regions(region);
    time_clock();
    for (int round = 0; round < ROUNDS; round++) {
        regions[round] = time_regions(region);
        clocks[round] = time_clock();
    }
    printf("region %f\nclock %f\nevents %d\n", median(regions), median(clocks),
           (1 + ROUNDS) * PASSES);
    return sp_finalize();
}
