/* Prints the nanoseconds that an empty region takes, and those of two clock_gettime calls. */
#include <scope_profiler.h>
#include <stdio.h>

#include "timing.h"

enum { PASSES = 500000 };

static double time_regions(int region)
{
    double start = now_ns();
    for (int i = 0; i < PASSES; i++) {
        sp_begin(region);
        sp_end(region);
    }
    return (now_ns() - start) / PASSES;
}

int main(void)
{
    if (sp_init("profile", 0) != SP_OK)
        return 1;
    int region = sp_region("empty");
    double regions[ROUNDS];
    double clocks[ROUNDS];
    time_regions(region);
    time_clock(PASSES);
    for (int round = 0; round < ROUNDS; round++) {
        regions[round] = time_regions(region);
        clocks[round] = time_clock(PASSES);
    }
    printf("region %f\nclock %f\nevents %d\n", median(regions), median(clocks),
           (1 + ROUNDS) * PASSES);
    return sp_finalize();
}
