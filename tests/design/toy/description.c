/* A measurement for the tests: what a program says that it has fetched from shelves. */
#include "runtime/modules/description.h"

const struct sp_table_description sp_toy_shelves = {
    .module = "toy",
    .name = "toy_shelves",
    .title = "Fetches from shelves",
    .kind = SP_TOTALS,
    .capacity = 4,
    .columns = {{"path", .meaning = SP_PATH},
                {"shelf", .meaning = SP_STRING},
                {"caller", .meaning = SP_CODE},
                {"fetches", .fold = SP_SUM},
                {"fetched_bytes", .fold = SP_SUM},
                {"least_bytes", .fold = SP_MIN},
                {"most_bytes", .fold = SP_MAX},
                {"mean_bytes", .fold = SP_MEAN},
                {"waited_ns", SP_DURATION, SP_SUM, SP_CELL_TICKS}},
};

const struct sp_table_description sp_toy_fetches = {
    .module = "toy",
    .name = "toy_fetches",
    .title = "Each fetch",
    .kind = SP_LOG,
    .columns = {{"path", .meaning = SP_PATH},
                {"at_ns", SP_INSTANT, .fold = SP_MIN},
                {"fetched_bytes", .fold = SP_SUM}},
};

const struct sp_table_description sp_toy_rate = {
    .module = "toy",
    .name = "toy_rate",
    .title = "Fetches over time",
    .kind = SP_SERIES,
    .capacity = 64,
    .columns = {{"start_ns", SP_INSTANT, .fold = SP_MIN},
                {"is_large", .type = SP_CELL_INT32},
                {"fetches", .fold = SP_SUM}},
};

const struct sp_table_description sp_toy_operations = {
    .module = "toy",
    .name = "toy_operations",
    .title = "Operations of the toy",
    .kind = SP_TOTALS,
    .capacity = 8,
    .columns = {{"operation", .meaning = SP_STRING}, {"calls", .fold = SP_SUM}},
};

const struct sp_module_description sp_toy_description = {
    .options = {{"toy", .help = "count the fetches from shelves"}},
    .tables = {&sp_toy_shelves, &sp_toy_fetches, &sp_toy_rate, &sp_toy_operations},
};
