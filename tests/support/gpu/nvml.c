/* A simulated libnvidia-ml.so.1, for the devices of cuda.c. With SIM_MIG it answers as for a
 * partitioned GPU seen from a container: no utilisation, and other process ids. */
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { UNINITIALIZED = 1, NOT_SUPPORTED = 3, NOT_FOUND = 6, INSUFFICIENT_SIZE = 7 };

#define GIB (1ULL << 30)

/* In another order than the driver's. */
static struct device {
    const char *uuid;
    unsigned percent;
    unsigned long long used, own;
} devices[] = {
    {"GPU-b0b1b2b3-b4b5-b6b7-b8b9-babbbcbdbebf", 10, 15 * GIB + GIB / 2, 15 * GIB},
    {"GPU-a0a1a2a3-a4a5-a6a7-a8a9-aaabacadaeaf", 80, 3 * GIB, 2 * GIB},
};

struct process {
    unsigned pid;
    unsigned long long bytes;
    unsigned instances[2];
};

static bool is_initialized;

atomic_int sim_readings; /* of the utilisation, which a scenario can wait for */

unsigned nvmlInit_v2(void)
{
    is_initialized = true;
    return 0;
}

unsigned nvmlDeviceGetHandleByUUID(const char *uuid, struct device **device)
{
    if (!is_initialized)
        return UNINITIALIZED;
    for (*device = devices; *device < devices + 2; ++*device)
        if (strcmp((*device)->uuid, uuid) == 0)
            return 0;
    return NOT_FOUND;
}

unsigned nvmlDeviceGetUtilizationRates(const struct device *device, unsigned rates[2])
{
    sim_readings++;
    if (getenv("SIM_MIG"))
        return NOT_SUPPORTED;
    rates[0] = device->percent;
    rates[1] = 1;
    return 0;
}

unsigned nvmlDeviceGetMemoryInfo(const struct device *device, unsigned long long memory[3])
{
    memory[0] = 16 * GIB;
    memory[1] = memory[0] - device->used;
    memory[2] = device->used;
    return 0;
}

unsigned nvmlDeviceGetComputeRunningProcesses_v3(const struct device *device, unsigned *count,
                                                 struct process *processes)
{
    unsigned room = *count;
    if (room < (*count = 2))
        return INSUFFICIENT_SIZE;
    processes[0] = (struct process){.pid = 0, .bytes = device->used - device->own};
    processes[1] =
        (struct process){.pid = (unsigned)getpid() + !!getenv("SIM_MIG"), .bytes = device->own};
    return 0;
}
