/* Counts 42 simulated instructions with PAPI, and prints what PAPI says. */
#include <dlfcn.h>
#include <papi.h>
#include <stdio.h>

#include "../../support/pmu/events.h"

int main(void)
{
    void (*simulate)(enum pmu_event, uint64_t) = dlsym(RTLD_DEFAULT, "pmu_count");
    int set = PAPI_NULL;
    long long instructions = 0;
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT ||
        PAPI_create_eventset(&set) != PAPI_OK || PAPI_add_event(set, PAPI_TOT_INS) != PAPI_OK ||
        PAPI_start(set) != PAPI_OK)
        return 1;
    simulate(PMU_INSTRUCTIONS, 42);
    PAPI_stop(set, &instructions);
    PAPI_shutdown();
    printf("%lld\n", instructions);
    return 0;
}
