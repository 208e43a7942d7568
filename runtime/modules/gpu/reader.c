/* Says why GPU times are missing, and upgrades the GPU blocks of journals of version 1. */
#include <string.h>

#include "runtime/modules/gpu/description.h"
#include "runtime/modules/reader.h"

#define SOME "some calls have no GPU time: "

static const char *const sentences[SP_GPU_CAUSES] = {
    [SP_GPU_LATE_CONTEXT] = SOME "they began before their thread had a CUDA context",
    [SP_GPU_OTHER_CONTEXT] = SOME "they ended on another device or context than they began on",
    [SP_GPU_CAPTURING] = SOME "they began or ended during the capture of a CUDA graph",
    [SP_GPU_OTHER_STREAM] =
        SOME "their stream was not the current device's, or changed to one that was ahead",
    [SP_GPU_BACKLOG] = SOME "the device was too many calls behind",
    [SP_GPU_UNRESOLVED] = SOME "it was not yet known when their context or the recording ended",
    [SP_GPU_CUT_SHORT] = SOME "a checkpoint, or the end of their thread or caller, cut them short",
    [SP_GPU_FAILED] = SOME "the driver or back end reported an error",
    [SP_GPU_OLD_DRIVER] = "no GPU times: they need the driver of CUDA 12.0 or later",
    [SP_GPU_FORKED] = "a process that was forked after CUDA was initialised has no GPU times",
    [SP_GPU_NO_NVML] = "no GPU utilisation or memory: NVML (libnvidia-ml.so.1) does not give them",
    [SP_GPU_NO_PLUGIN] = "no GPU times: the GPU plugin cannot be loaded",
};

static int add_cause(const union sp_cell *cells, void *counts)
{
    if ((uint64_t)cells[SP_GPU_CAUSE].number <= SP_GPU_SETTLED)
        ((uint64_t *)counts)[cells[SP_GPU_CAUSE].number] +=
            (uint64_t)cells[SP_GPU_CAUSE_COUNT].number;
    return 0;
}

static void explain(struct sp_rank *rank, const struct sp_options *options)
{
    if (!sp_options_number(options, "gpu") && !sp_options_number(options, "gpu-sync"))
        return;
    uint64_t counts[SP_GPU_SETTLED + 1] = {0};
    sp_table_visit(rank, &sp_gpu_causes, UINT64_MAX, add_cause, counts, &(struct sp_error){0});
    counts[SP_GPU_UNRESOLVED] += counts[SP_GPU_STOPPED] > counts[SP_GPU_SETTLED];
    bool has_devices = sp_table_row_count(rank, &sp_gpu_devices) > 0;
    bool has_anything = has_devices || sp_table_row_count(rank, &sp_gpu_stats) > 0;
    for (int cause = 0; cause < SP_GPU_CAUSES; cause++) {
        if (counts[cause] && sentences[cause] && (has_devices || cause != SP_GPU_NO_NVML)) {
            sp_rank_add_note(rank, sentences[cause]);
            has_anything = true;
        }
    }
    if (!has_anything)
        sp_rank_add_note(
            rank, counts[SP_GPU_NO_NVML]
                      ? "no GPU times: no CUDA context was used, and no NVIDIA driver was found"
                      : "no GPU times: no CUDA context was used");
}

enum { V1_STATE = 88, V1_TOTAL, V1_TIMES, V1_DEVICE, V1_SAMPLE };

struct v1_state {
    struct sp_block block;
    uint32_t causes; /* a bit for each */
    int32_t in_flight;
};

struct v1_total {
    struct sp_block block;
    union sp_cell path, calls, total_ns, min_ns, max_ns, device;
};

/* A sample has its start in the place of `total_bytes`, and ends there. */
struct v1_device {
    struct sp_block block;
    union sp_cell device, readings, percent_sum, device_bytes, process_bytes, total_bytes;
    char name[96], uuid[48];
};

static void upgrade_state(struct sp_table_reading *reading, const struct v1_state *state)
{
    uint32_t causes = state->causes | (state->in_flight > 0 ? 1U << SP_GPU_UNRESOLVED : 0);
    for (int cause = 0; cause < SP_GPU_CAUSES; cause++)
        sp_tables_add_row(reading, &sp_gpu_causes,
                          (union sp_cell[]){{cause}, {causes >> cause & 1}});
}

static union sp_cell keep_string(struct sp_table_reading *reading, const char *text, size_t size)
{
    char *copy = sp_pool_allocate(reading->rank->pool, size + 1, 1);
    return (union sp_cell){.string = copy ? memcpy(copy, text, size) : ""};
}

static bool upgrade(struct sp_table_reading *reading, const struct sp_block *block)
{
    const struct v1_total *total = (const void *)block;
    const struct v1_device *it = (const void *)block;
    if (block->type == V1_STATE)
        upgrade_state(reading, (const void *)block);
    else if (block->type == V1_TIMES)
        sp_tables_add_log(reading, &sp_gpu_events, block);
    else if (block->type == V1_TOTAL && total->calls.number > 0)
        sp_tables_add_row(reading, &sp_gpu_stats,
                          (union sp_cell[]){total->path, total->device, total->calls,
                                            total->total_ns, total->min_ns, total->max_ns});
    else if (block->type == V1_SAMPLE)
        sp_tables_add_row(reading, &sp_gpu_samples,
                          (union sp_cell[]){it->total_bytes, it->device, it->readings,
                                            it->percent_sum, it->device_bytes, it->process_bytes});
    else if (block->type == V1_DEVICE && block->size >= sizeof *it)
        sp_tables_add_row(
            reading, &sp_gpu_devices,
            (union sp_cell[]){it->device, keep_string(reading, it->name, sizeof it->name),
                              keep_string(reading, it->uuid, sizeof it->uuid), it->total_bytes,
                              it->readings, it->percent_sum, it->device_bytes, it->process_bytes});
    return block->type >= V1_STATE && block->type <= V1_SAMPLE;
}

const struct sp_module_reader sp_gpu_reader = {upgrade, explain};
