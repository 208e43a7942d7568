/* What a workload can make the simulated PMU count. Nothing else moves its counters. */
#ifndef PMU_EVENTS_H
#define PMU_EVENTS_H

#include <stdint.h>

enum pmu_event {
    PMU_FLOPS = 0x03,
    PMU_CYCLES = 0x76,
    PMU_INSTRUCTIONS = 0xC0,
    PMU_BRANCHES = 0xC2,
    PMU_MISPREDICTIONS = 0xC3,
    PMU_MEMORY_LINES = 0x07, /* on the socket's first memory channel */
};

/* The preload exports these; a workload finds them with dlsym(). */

/* Counts for the calling thread, on the CPU that it is on. */
void pmu_count(enum pmu_event event, uint64_t count);

/* Takes the counters from this process's perf events, as a tool of higher priority would. */
void pmu_evict(void);

#endif
