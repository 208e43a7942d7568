/* The operations of GPU timing, and the readings of devices. */
#include <stdlib.h>

#include "runtime/modules/gpu/calls.h"
#include "runtime/modules/gpu/timers.h"
#include "runtime/modules/module.h"
#include "runtime/modules/ticker.h"
#include "runtime/own_work.h"
#include "runtime/record/clock.h"
#include "runtime/record/tables.h"

static void add_reading(struct sp_recording *recording, const struct sp_gpu_reading *reading)
{
    int64_t readings = reading->percent >= 0;
    union sp_cell device[] = {{reading->device},
                              {.string = reading->name},
                              {.string = reading->uuid},
                              {reading->total_bytes},
                              {readings},
                              {reading->percent},
                              {reading->device_bytes},
                              {reading->process_bytes}};
    union sp_cell sample[] = {
        {(int64_t)sp_clock_ticks()}, {reading->device},       {readings},
        {reading->percent},          {reading->device_bytes}, {reading->process_bytes}};
    sp_table_add(recording, &sp_gpu_devices, device);
    if (reading->percent < 0 && reading->device_bytes < 0)
        sp_gpu_count_cause(recording, SP_GPU_NO_NVML);
    else
        sp_table_add(recording, &sp_gpu_samples, sample);
}

/* NVML averages the utilisation over 1/6 s to 1 s, by the device, so ticks come often enough. */
static void read_devices(struct sp_recording *recording)
{
    struct sp_gpu_reading *readings = calloc(SP_MAX_GPUS, sizeof *readings);
    int count = readings ? sp_gpu_plugin()->read_devices(readings) : 0;
    for (int i = 0; i < count; i++)
        add_reading(recording, &readings[i]);
    free(readings);
}

static bool has_nvml(void)
{
    return sp_gpu_plugin()->has_nvml();
}

static void flush(struct sp_recording *recording)
{
    sp_gpu_plugin()->timer.collect();
    read_devices(recording);
}

/* By the time that the runs end, the driver is gone. If a signal handler calls exit() in the midst
 * of our own work, this thread may hold the driver's locks and ours. */
static void exiting(void)
{
    if (sp_thread_flags.own_work)
        return;
    SP_OWN_WORK_SCOPE;
    if (sp_ticker_has_recordings()) {
        sp_gpu_plugin()->timer.collect();
        sp_ticker_tick();
    }
}

static void join_nvtx(struct sp_recording *recording)
{
    const struct sp_gpu_plugin *plugin = sp_gpu_plugin();
    static bool has_tried;
    static bool is_attached;
    static struct sp_error note;
    if (!has_tried) {
        has_tried = true;
        sp_fail(&note, "the GPU plugin cannot be loaded");
        if (!(is_attached = plugin && plugin->attach_nvtx(&note) == 0))
            sp_fail(&note, "no NVTX ranges: %s", note.text);
    }
    if (is_attached)
        recording->hook_modes |= SP_GPU_RANGES;
    else
        sp_recording_note(recording, note.text);
}

/* Ranges and a binding's timer need only the hooks, and none of the other operations. */
static bool open_recording(struct sp_recording *recording, const struct sp_options *options)
{
    bool synchronizes = sp_options_number(options, "gpu-sync");
    bool times = synchronizes || sp_options_number(options, "gpu");
    bool has_ranges = sp_options_number(options, "nvtx");
    if ((!times && !has_ranges) || sp_process_is_wrapper())
        return false;
    sp_gpu_load_plugin(exiting);
    if (has_ranges)
        join_nvtx(recording);
    if (times)
        recording->hook_modes |= SP_GPU_TIMES | (synchronizes ? SP_GPU_SYNCHRONIZES : 0);
    if (recording->hook_modes)
        recording->region_hooks = &sp_gpu_hooks;
    if (times && !sp_gpu_plugin())
        sp_gpu_count_cause(recording, SP_GPU_NO_PLUGIN);
    else if (times && !has_nvml())
        sp_gpu_count_cause(recording, SP_GPU_NO_NVML);
    return times && sp_gpu_plugin();
}

const struct sp_module sp_gpu_module = {.open = open_recording,
                                        .tick = read_devices,
                                        .needs_ticks = has_nvml,
                                        .flush = flush,
                                        .forked = sp_gpu_calls_forked};
