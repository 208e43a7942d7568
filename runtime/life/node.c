#include "runtime/life/node.h"

#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/base/process.h"

#define NUMA_FOLDER "/sys/devices/system/node"

struct range {
    long first, last;
};

/* Moves past the list's next range, if it has one. */
static bool take_range(const char **list, struct range *range)
{
    if (!isdigit((unsigned char)**list))
        return false;
    char *end;
    range->first = range->last = strtol(*list, &end, 10);
    if (*end == '-')
        range->last = strtol(end + 1, &end, 10);
    *list = end + (*end == ',');
    return true;
}

static bool overlap(const char *list, const char *other_list)
{
    for (struct range range; take_range(&list, &range);) {
        const char *rest = other_list;
        for (struct range other; take_range(&rest, &other);)
            if (range.first <= other.last && other.first <= range.last)
                return true;
    }
    return false;
}

int sp_node_cpu_count(void)
{
    /* A container sees its own control group as the root. */
    char text[SP_CPU_LIST_SIZE];
    if (sp_read_text("/sys/fs/cgroup/cpuset.cpus.effective", text, sizeof text) <= 0)
        sp_read_text("/sys/fs/cgroup/cpuset/cpuset.effective_cpus", text, sizeof text);
    long count = 0;
    const char *list = text;
    for (struct range range; take_range(&list, &range);)
        count += range.last - range.first + 1;
    return (int)(count > 0 ? count : sysconf(_SC_NPROCESSORS_ONLN));
}

int sp_node_numa_span(const char *cpus)
{
    char nodes[256];
    sp_read_text(NUMA_FOLDER "/has_cpu", nodes, sizeof nodes);
    int count = 0;
    const char *list = nodes;
    for (struct range range; take_range(&list, &range);) {
        for (long node = range.first; node <= range.last; node++) {
            char path[PATH_MAX];
            char node_cpus[SP_CPU_LIST_SIZE];
            sp_path(path, NUMA_FOLDER "/node%ld/cpulist", node);
            sp_read_text(path, node_cpus, sizeof node_cpus);
            count += overlap(cpus, node_cpus);
        }
    }
    return count > 0 ? count : -1;
}
