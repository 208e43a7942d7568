#include "runtime/modules/gpu/description.h"

const struct sp_table_description sp_gpu_causes = {
    .module = "gpu",
    .name = "gpu_causes",
    .kind = SP_TOTALS,
    .capacity = SP_GPU_SETTLED + 1,
    .is_private = true,
    .columns = {{"cause", SP_PLAIN, SP_KEY, SP_CELL_INT32}, {"count", .fold = SP_SUM}},
};

const struct sp_table_description sp_gpu_stats = {
    .module = "gpu",
    .name = "gpu_stats",
    .title = "GPU time of regions",
    .kind = SP_TOTALS,
    .capacity = 1 << 18,
    .columns = {{"path", .meaning = SP_PATH},
                {"device", .type = SP_CELL_INT32},
                {"calls", .fold = SP_SUM},
                {"total_ns", SP_DURATION, .fold = SP_SUM},
                {"min_ns", SP_DURATION, .fold = SP_MIN},
                {"max_ns", SP_DURATION, .fold = SP_MAX}},
};

/* Version 1 of the journal has the same rows, so its logs need no conversion. */
const struct sp_table_description sp_gpu_events = {
    .module = "gpu",
    .name = "gpu_events",
    .title = "GPU time of each call",
    .kind = SP_LOG,
    .columns = {{"path", .meaning = SP_PATH},
                {"start_ns", SP_INSTANT, .fold = SP_MIN},
                {"gpu_ns", SP_DURATION, .fold = SP_SUM},
                {"device", .type = SP_CELL_INT32}},
};

const struct sp_table_description sp_gpu_devices = {
    .module = "gpu",
    .name = "gpu_devices",
    .title = "GPUs",
    .kind = SP_TOTALS,
    .capacity = 64,
    .columns = {{"device", .type = SP_CELL_INT32},
                {"name", .meaning = SP_STRING},
                {"uuid", .meaning = SP_STRING},
                {"memory_bytes", .fold = SP_MAX},
                {"readings", .fold = SP_SUM},
                {"utilization", .fold = SP_MEAN},
                {"peak_device_bytes", .fold = SP_MAX},
                {"peak_process_bytes", .fold = SP_MAX}},
};

const struct sp_table_description sp_gpu_samples = {
    .module = "gpu",
    .name = "gpu_samples",
    .title = "GPU load over time",
    .kind = SP_SERIES,
    .capacity = 2048,
    .columns = {{"start_ns", SP_INSTANT, .fold = SP_MIN},
                {"device", .type = SP_CELL_INT32},
                {"readings", .fold = SP_SUM},
                {"utilization", .fold = SP_MEAN},
                {"device_bytes", .fold = SP_MAX},
                {"process_bytes", .fold = SP_MAX}},
};

const struct sp_module_description sp_gpu_description = {
    .options = {{"gpu", .help = "time regions on the GPU, and read its load and memory"},
                {"gpu-sync", .help = "as --gpu, and end each region only when the GPU has"},
                {"nvtx", .help = "show regions to Nsight as NVTX ranges"}},
    .tables = {&sp_gpu_stats, &sp_gpu_events, &sp_gpu_devices, &sp_gpu_samples},
};
