/* A preload that moves the simulated PMU when Python starts, which asks about its streams. */
#include <dlfcn.h>
#include <unistd.h>

#include "../../support/pmu/events.h"

int isatty(int fd)
{
    (void)fd;
    void (*simulate)(enum pmu_event, uint64_t) = dlsym(RTLD_DEFAULT, "pmu_count");
    simulate(PMU_INSTRUCTIONS, 1000);
    return 0;
}
