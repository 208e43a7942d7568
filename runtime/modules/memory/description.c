#include "runtime/modules/memory/description.h"

const struct sp_table_description sp_memory_sites = {
    .module = "memory",
    .name = "memory",
    .title = "Allocations",
    .columns = {{"stack", .meaning = SP_SITE},
                {.name = "process"},
                {"at_peak_bytes", .fold = SP_SUM},
                {"allocated_bytes", .fold = SP_SUM},
                {"allocations", .fold = SP_SUM},
                {"peak_bytes", .fold = SP_MAX},
                {"unfreed_bytes", .fold = SP_SUM},
                {"unfreed_error_bytes", .fold = SP_MAX},
                {"growth_steps", .fold = SP_SUM},
                {"growth_start_ns", SP_INSTANT, SP_MIN, SP_CELL_JOB_TIME},
                {"growth_end_ns", SP_INSTANT, SP_MAX, SP_CELL_JOB_TIME}},
};

const struct sp_table_description sp_memory_peaks = {
    .module = "memory",
    .name = "memory_peaks",
    .title = "Peaks of lines and regions",
    .columns = {{"frame", .meaning = SP_CODE},
                {"region", .meaning = SP_REGION},
                {.name = "process"},
                {"peak_bytes", .fold = SP_MAX}},
};

const struct sp_table_description sp_memory_processes = {
    .module = "memory",
    .name = "memory_processes",
    .title = "Memory of processes",
    .columns = {{.name = "process"},
                {"has_ended", .type = SP_CELL_INT32},
                {"peak_bytes", .fold = SP_MAX},
                {"unfreed_bytes", .fold = SP_SUM},
                {"pid", .type = SP_CELL_INT32},
                {"is_rank", .type = SP_CELL_INT32},
                {"at_ns", SP_INSTANT, SP_MAX, SP_CELL_JOB_TIME},
                {"interval_bytes", .fold = SP_MAX}},
};

/* Totals, since it is kept without a timeline too. */
const struct sp_table_description sp_memory_timeline = {
    .module = "memory",
    .name = "memory_timeline",
    .title = "Memory over time",
    .columns = {{.name = "process"},
                {"at_ns", SP_INSTANT, SP_KEY, SP_CELL_JOB_TIME},
                {"rss_bytes", .fold = SP_MAX},
                {"live_bytes", .fold = SP_MAX}},
};

const struct sp_module_description sp_memory_description = {
    .options = {{"memory", .help = "sample allocations: peaks and leaks by line, and RSS"}},
    .tables = {&sp_memory_sites, &sp_memory_peaks, &sp_memory_processes, &sp_memory_timeline},
    .preload = "memory.so",
    .samples_stacks = true,
};
