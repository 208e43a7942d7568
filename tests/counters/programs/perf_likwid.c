/* Runs our trial of a perf_event LIKWID against a stand-in, which treats events as LIKWID does on
 * Intel: it adds a fixed counter to every set, reports success whatever the kernel says, and reads
 * 0 where it has no descriptor. Each letter of the argument is an event: 'a' opens on all CPUs, 'f'
 * on the first, and 'n' on none. */
#include <likwid.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "counters/likwid/perf.h"

enum { CPUS = 2, MAX_EVENTS = 16 };

static char letters[MAX_EVENTS];
static int descriptors[MAX_EVENTS][CPUS];
static uint64_t counts[MAX_EVENTS][CPUS];

int perfmon_addEventSet(const char *events)
{
    snprintf(letters, sizeof letters, "%sa", events);
    return 0;
}

int perfmon_setupCounters(int set)
{
    /* It never counts, so a count does not show that it was opened. */
    struct perf_event_attr dummy = {.size = sizeof dummy,
                                    .type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_DUMMY,
                                    .exclude_kernel = 1};
    for (int i = 0; letters[i]; i++)
        for (int cpu = 0; cpu < CPUS; cpu++)
            descriptors[i][cpu] = letters[i] == 'a' || (letters[i] == 'f' && cpu == 0)
                                      ? (int)syscall(SYS_perf_event_open, &dummy, 0, -1, -1, 0)
                                      : -1;
    return set;
}

int perfmon_startCounters(void)
{
    return 0;
}

int perfmon_readGroupThreadCounters(int set, int cpu)
{
    for (int i = 0; letters[i]; i++)
        if (read(descriptors[i][cpu], &counts[i][cpu], sizeof(uint64_t)) < 0)
            counts[i][cpu] = 0;
    return set;
}

double perfmon_getResult(int set, int event, int cpu)
{
    (void)set;
    return (double)counts[event][cpu];
}

int main(int argc, char **argv)
{
    int openings[MAX_EVENTS];
    int count = argc > 1 ? (int)strlen(argv[1]) : 0;
    sp_likwid_perf_try(argv[1], count, CPUS, openings);
    for (int i = 0; i < count; i++)
        printf("%d\n", openings[i]);
    return 0;
}
