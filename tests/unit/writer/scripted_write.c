#include "tests/unit/writer/scripted_write.h"

#include <stdlib.h>

#include "runtime/base/files.h"

int bench_create(void **state)
{
    static struct bench bench;
    bench = (struct bench){.scratch = "/tmp/scope-profiler-test-XXXXXX",
                           .folder = {.job_key = "job", .created_ns = SCRIPT_START_NS}};
    sp_options_init(&bench.folder.options);
    script_events_unreadable = false;
    *state = &bench;
    if (!mkdtemp(bench.scratch))
        return -1;
    sp_path(bench.folder.options.output, "%s/profile.h5", bench.scratch);
    return sp_run_folder_locate(&bench.folder);
}

int bench_destroy(void **state)
{
    struct bench *bench = *state;
    sp_buffer_clear(&bench->summary);
    return sp_remove_tree(bench->scratch);
}

int bench_write(struct bench *bench, int ranks, void (*rank_script)(struct sp_rank *rank))
{
    struct sp_team team = SP_TEAM_OF_ONE;
    struct sp_write_request request = {.folder = &bench->folder, .is_merge = true};
    script = rank_script;
    bench->folder.rank_count = ranks;
    sp_buffer_clear(&bench->summary);
    return sp_write_profile(&team, &request, &bench->outcome, &bench->summary, &bench->error);
}
