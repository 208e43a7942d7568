/* Heat flowing along a rod, with OpenMP.
 *
 *     cc -fopenmp heat.c -o heat $(pkg-config --cflags --libs scope-profiler)
 *     scope-launch ./heat
 */
#include <scope_profiler.h>
#include <stdio.h>

enum { POINTS = 10000, STEPS = 100 };

static double temperature[2][POINTS];

int main(void)
{
    int step_region = SP_REGION_AT("step");
    int stencil_region = SP_REGION_AT("stencil");
    temperature[0][0] = temperature[1][0] = 100;

    for (int step = 0; step < STEPS; step++) {
        const double *old = temperature[step % 2];
        double *new = temperature[1 - step % 2];
        sp_begin(step_region);
#pragma omp parallel
        {
            /* With nowait, the region is this thread's work without its wait for the others. */
            sp_begin(stencil_region);
#pragma omp for nowait
            for (int i = 1; i < POINTS - 1; i++)
                new[i] = (old[i - 1] + 2 * old[i] + old[i + 1]) / 4;
            sp_end(stencil_region);
        }
        sp_end(step_region);
    }
    printf("next to the hot end: %.2f degrees\n", temperature[STEPS % 2][1]);
    return 0;
}
