/* A process records into the runs of the Python programs that it descends from. */
#include <stdlib.h>
#include <string.h>

#include "runtime/bindings.h"

/* recording/workers.py describes the variable. Runs with other keys are for Python's managers to
 * join. */
__attribute__((constructor)) static void join_parent_runs(void)
{
    static const char key[] = "default ";
    for (const char *line = secure_getenv("SCOPE_PROFILER_RUNS"); line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (strncmp(line, key, strlen(key)) == 0)
            sp_run_join(line + strlen(key), SP_RUN_DEFAULT);
    }
}
