#include "runtime/lifecycle/node.h"

#include <unistd.h>

#include "runtime/base/cpu_list.h"
#include "runtime/base/files.h"
#include "runtime/base/process.h"

#define NUMA_FOLDER "/sys/devices/system/node"

int sp_node_cpu_count(void)
{
    /* A container sees its own control group as the root. */
    char text[SP_CPU_LIST_SIZE];
    if (sp_read_text("/sys/fs/cgroup/cpuset.cpus.effective", text, sizeof text) <= 0)
        sp_read_text("/sys/fs/cgroup/cpuset/cpuset.effective_cpus", text, sizeof text);
    long count = sp_cpu_list_count(text);
    return (int)(count > 0 ? count : sysconf(_SC_NPROCESSORS_ONLN));
}

int sp_node_numa_span(const char *cpus)
{
    char nodes[256];
    sp_read_text(NUMA_FOLDER "/has_cpu", nodes, sizeof nodes);
    int count = 0;
    const char *list = nodes;
    for (struct sp_cpu_range range; sp_cpu_list_take(&list, &range);) {
        for (int node = range.first; node <= range.last; node++) {
            char path[PATH_MAX];
            char node_cpus[SP_CPU_LIST_SIZE];
            sp_path(path, NUMA_FOLDER "/node%d/cpulist", node);
            sp_read_text(path, node_cpus, sizeof node_cpus);
            count += sp_cpu_lists_overlap(cpus, node_cpus);
        }
    }
    return count > 0 ? count : -1;
}
