#include "runtime/internal/link.h"

#include <stdatomic.h>
#include <string.h>

#include "runtime/base/build_id.h"
#include "runtime/base/interpose.h"
#include "runtime/base/job.h"

/* The loader would end the job for want of it. */
#pragma weak sp_internal

struct sp_library sp_library;

static const struct sp_library *offered(void)
{
    return sp_internal ? sp_internal() : NULL;
}

/* Threads that come at once all write the same. */
bool sp_library_link(void)
{
    static atomic_bool is_linked;
    if (is_linked)
        return true;
    const struct sp_library *table = offered();
    if (!table || strcmp(table->build_id, sp_build_id) != 0)
        return false;
    sp_library = *table;
    sp_find_error_stream = table->error_stream;
    is_linked = true;
    return true;
}

void sp_library_explain(struct sp_error *cause)
{
    const struct sp_library *table = offered();
    sp_fail(cause,
            "%s is of build %s, but the process has loaded %s, of %s%s; use one installation of "
            "scope-profiler to link, import and launch",
            sp_object_path(sp_build_id), sp_build_id, sp_object_path(sp_error_string(SP_OK)),
            table ? "build " : "an earlier build", table ? table->build_id : "");
}

void sp_library_report(const char *text)
{
    const struct sp_library *table = offered();
    if (table && table->launcher_report(text))
        return;
    struct sp_job job;
    sp_job_detect(&job);
    if (job.rank == 0)
        sp_warn("%s", text);
}
