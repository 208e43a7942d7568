/* A preload that gives the host $SKEW_HOST a bad clock: 5 s ahead at $SKEW_SINCE_NS, an instant on
 * the true monotonic clock, and gaining 50 ppm. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const int64_t second = 1000000000;

static int (*true_clock)(clockid_t, struct timespec *);
static bool is_skewed;
static int64_t since_ns, wall_offset_ns;

static int64_t true_ns(clockid_t clock)
{
    struct timespec now;
    true_clock(clock, &now);
    return now.tv_sec * second + now.tv_nsec;
}

/* The constructors of other libraries may ask for the time before ours runs. */
__attribute__((constructor)) static void prepare(void)
{
    const char *skewed_host = getenv("SKEW_HOST");
    const char *since = getenv("SKEW_SINCE_NS");
    char host[256];
    if (!skewed_host || !since || gethostname(host, sizeof host) != 0)
        abort();
    *(void **)&true_clock = dlsym(RTLD_NEXT, "clock_gettime");
    is_skewed = strcmp(host, skewed_host) == 0;
    since_ns = atoll(since);
    wall_offset_ns = true_ns(CLOCK_REALTIME) - true_ns(CLOCK_MONOTONIC);
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
    if (!true_clock)
        prepare();
    if (!is_skewed || (clock != CLOCK_MONOTONIC && clock != CLOCK_REALTIME))
        return true_clock(clock, now);
    int64_t ns = true_ns(clock);
    int64_t elapsed_ns = ns - since_ns - (clock == CLOCK_REALTIME ? wall_offset_ns : 0);
    ns += 5 * second + elapsed_ns * 50 / 1000000;
    *now = (struct timespec){ns / second, ns % second};
    return 0;
}
