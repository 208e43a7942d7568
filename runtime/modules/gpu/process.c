#include "runtime/modules/gpu/process.h"

#include "runtime/base/install.h"
#include "runtime/base/process.h"
#include "runtime/modules/gpu/binding.h"
#include "runtime/modules/gpu/log.h"
#include "runtime/modules/gpu/monitor.h"
#include "runtime/own_work.h"

static const struct sp_gpu_plugin *_Atomic plugin;
static const struct sp_gpu_binding *_Atomic binding;
static const struct sp_gpu_timer *_Atomic other_timer;

void sp_gpu_bind(const struct sp_gpu_binding *new_binding)
{
    binding = new_binding;
}

void sp_gpu_use_timer(const struct sp_gpu_timer *timer)
{
    other_timer = timer;
}

const struct sp_gpu_plugin *sp_gpu_plugin(void)
{
    return plugin;
}

const struct sp_gpu_timer *sp_gpu_timer(void)
{
    const struct sp_gpu_timer *other = other_timer;
    return other || !plugin ? other : &plugin->timer;
}

static void *find_stream(int device)
{
    return binding ? binding->find_stream(device) : NULL;
}

static void *begin_wait(void)
{
    return binding ? binding->begin_wait() : NULL;
}

static void end_wait(void *state)
{
    if (state)
        binding->end_wait(state);
}

static void update(void)
{
    SP_OWN_WORK_SCOPE;
    plugin->timer.collect();
    sp_gpu_monitor_read(plugin);
}

static void exiting(void)
{
    if (sp_gpu_monitor_has_recordings())
        update();
}

void sp_gpu_update(const struct sp_recording *recording)
{
    if (recording->gpu_log && plugin)
        update();
}

static void load_plugin(void)
{
    static const struct sp_gpu_host host = {find_stream, begin_wait, end_wait, exiting};
    static bool has_tried;
    if (has_tried)
        return;
    has_tried = true;
    struct sp_error error;
    const struct sp_gpu_plugin *loaded = sp_plugin_load("gpu", &error);
    if (loaded)
        loaded->open(&host);
    else
        sp_warn("%s", error.text);
    plugin = loaded;
}

static void join_nvtx(struct sp_recording *recording)
{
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
        recording->gpu_modes |= SP_GPU_RANGES;
    else
        sp_recording_note(recording, note.text);
}

void sp_gpu_join(struct sp_recording *recording, const struct sp_options *options)
{
    bool times = options->gpu || options->gpu_sync;
    if ((!times && !options->nvtx) || sp_process_is_wrapper())
        return;
    load_plugin();
    if (options->nvtx)
        join_nvtx(recording);
    if (!times || sp_gpu_log_open(recording) < 0)
        return;
    recording->gpu_modes |= SP_GPU_TIMES | (options->gpu_sync ? SP_GPU_SYNCHRONIZES : 0);
    if (!plugin) {
        sp_gpu_log_cause(recording, SP_GPU_NO_PLUGIN);
        return;
    }
    bool has_nvml = plugin->has_nvml();
    if (!has_nvml)
        sp_gpu_log_cause(recording, SP_GPU_NO_NVML);
    sp_gpu_monitor_add(plugin, recording, has_nvml);
}
