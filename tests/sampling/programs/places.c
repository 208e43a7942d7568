/* Works in the places that its argument names. Tests find the lines by their comments. */
#include <pthread.h>
#include <scope_profiler.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

#define NOINLINE __attribute__((noinline))

static inline __attribute__((always_inline)) void inlined(void)
{
    WORK(100); /* inlined */
}

static NOINLINE void solve(void)
{
    WORK(200); /* solve */
    inlined(); /* calls inlined */
}

static void *help(void *unused)
{
    WORK(100); /* helper */
    return unused;
}

static void with_helpers(void)
{
    pthread_t helpers[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&helpers[i], NULL, help, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(helpers[i], NULL);
}

static void in_region(const char *name, void (*work)(void))
{
    sp_begin(sp_region(name));
    work();
    sp_end(sp_region(name));
}

static void handle(int number)
{
    (void)number;
    WORK(100); /* handler */
}

static NOINLINE void be_interrupted(void)
{
    signal(SIGUSR1, handle);
    raise(SIGUSR1); /* interrupted */
    __asm__ volatile("");
}

static void with_child(void)
{
    if (fork() == 0) {
        WORK(100); /* child */
        _exit(0);
    }
    wait(NULL);
}

static void everywhere(void)
{
    in_region("solve", solve);
    in_region("parallel", with_helpers);
    in_region("forking", with_child);
    be_interrupted();
}

static void until_killed(void)
{
    sp_begin(sp_region("open"));
    solve();
    raise(SIGKILL);
}

static int by_itself(void)
{
    int before = sp_start_sampling(100);
    sp_init("own", 0);
    solve();
    int wrong = sp_start_sampling(-1);
    int started = sp_start_sampling(200);
    with_helpers();
    printf("%d %d %d\n", before == SP_ERR_INACTIVE, wrong == SP_ERR_INVALID_ARGUMENT, started);
    return sp_finalize();
}

/* Nearly every sample has a stack of its own. */
static NOINLINE void wander(int depth, unsigned *seed)
{
    if (depth == 0) {
        for (volatile int step = 0; step < 50000; step++)
            continue;
    } else if (rand_r(seed) & 64) {
        wander(depth - 1, seed);
        __asm__ volatile("nop");
    } else {
        wander(depth - 1, seed);
        __asm__ volatile("nop; nop");
    }
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (strcmp(mode, "by-itself") == 0)
        return by_itself();
    if (strcmp(mode, "killed") == 0)
        until_killed();
    else if (strcmp(mode, "wander") == 0)
        for (unsigned seed = 1; thread_milliseconds() < 7000;)
            wander(500, &seed);
    else if (strcmp(mode, "solve") == 0)
        solve();
    else
        everywhere();
    return 0;
}
