/* SLURM_STEP_TASKS_PER_NODE, such as "2(x3),1": no node has tasks after one that has none. */
#include <limits.h>

#include "runtime/base/job.h"
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const int nodes[] = {0, 1, 2, 3, 7, 1000, INT_MAX};
    char *list = as_text(data, size);
    bool has_ended = false;
    for (size_t i = 0; i < sizeof nodes / sizeof *nodes; i++) {
        int tasks = sp_job_tasks_on_node(list, nodes[i]);
        assert(has_ended ? tasks == -1 : tasks >= -1);
        assert(i > 0 || tasks < 0 || tasks == strtol(list, NULL, 10));
        has_ended = tasks < 0;
    }
    free(list);
    return 0;
}
