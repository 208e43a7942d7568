#include "runtime/placement/affinity.h"

#include <hwloc/glibc-sched.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/base/process.h"

struct mask {
    cpu_set_t sets[SP_MAX_CPUS / CPU_SETSIZE];
};

int sp_affinity_get(pid_t pid, hwloc_bitmap_t cpus)
{
    struct mask mask;
    if (sched_getaffinity(pid, sizeof mask, mask.sets) < 0)
        return -1;
    return hwloc_cpuset_from_glibc_sched_affinity(NULL, cpus, mask.sets, sizeof mask);
}

/* A thread may end meanwhile, so a failure here is none. */
static int bind_thread(const char *name, void *context)
{
    const struct mask *mask = context;
    sched_setaffinity((pid_t)strtol(name, NULL, 10), sizeof *mask, mask->sets);
    return 0;
}

int sp_affinity_set(hwloc_const_bitmap_t cpus)
{
    struct mask mask;
    hwloc_cpuset_to_glibc_sched_affinity(NULL, cpus, mask.sets, sizeof mask);
    if (sched_setaffinity(0, sizeof mask, mask.sets) < 0)
        return -1;
    sp_list_folder("/proc/self/task", bind_thread, &mask);
    return 0;
}
