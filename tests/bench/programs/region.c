/* region THREADS PASSES
 * Prints the nanoseconds that an empty region takes while that many threads record at once, and
 * those of two clock_gettime calls and of two cycle-counter reads. The time is elapsed time, so
 * that it includes one thread's waiting for another. */
#include <pthread.h>
#include <scope_profiler.h>
#include <stdint.h>
#include <stdio.h>

#include "../timing.h"

enum { MOST_THREADS = 64 };

static int passes;
static int region;
static pthread_barrier_t barrier;

static void regions(void)
{
    for (int i = 0; i < passes; i++) {
        sp_begin(region);
        sp_end(region);
    }
}

static void clock_calls(void)
{
    time_clock(passes);
}

static inline void read_cycles(void)
{
#ifdef __x86_64__
    __asm__ volatile("rdtsc" ::: "rax", "rdx");
#else
    __asm__ volatile("mrs x0, cntvct_el0" ::: "x0");
#endif
}

static void cycle_reads(void)
{
    for (int i = passes; i > 0; i--) {
        read_cycles();
        read_cycles();
    }
}

static const struct {
    const char *name;
    void (*run)(void);
} loops[] = {{"region", regions}, {"clock", clock_calls}, {"cycles", cycle_reads}};
enum { LOOPS = sizeof loops / sizeof *loops };

static double elapsed_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void *measure(void *result)
{
    double *medians = result;
    double samples[LOOPS][ROUNDS];
    regions();
    for (int round = 0; round < ROUNDS; round++) {
        for (int loop = 0; loop < LOOPS; loop++) {
            pthread_barrier_wait(&barrier);
            double start = elapsed_ns();
            loops[loop].run();
            samples[loop][round] = (elapsed_ns() - start) / passes;
        }
    }
    for (int loop = 0; loop < LOOPS; loop++)
        medians[loop] = median(samples[loop]);
    return NULL;
}

int main(int argc, char **argv)
{
    int count = argc == 3 ? (int)strtol(argv[1], NULL, 10) : 0;
    if (count < 1 || count > MOST_THREADS || sp_init("profile", 0) != SP_OK)
        return 1;
    passes = (int)strtol(argv[2], NULL, 10);
    region = sp_region("empty");
    pthread_t threads[MOST_THREADS];
    double medians[MOST_THREADS][LOOPS];
    pthread_barrier_init(&barrier, NULL, (unsigned)count);
    for (int i = 1; i < count; i++)
        pthread_create(&threads[i], NULL, measure, medians[i]);
    measure(medians[0]);
    for (int i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
    for (int loop = 0; loop < LOOPS; loop++) {
        double sum = 0;
        for (int i = 0; i < count; i++)
            sum += medians[i][loop];
        printf("%s %f\n", loops[loop].name, sum / count);
    }
    printf("events %d\n", count * (1 + ROUNDS) * passes);
    return sp_finalize();
}
