#include "runtime/modules/gpu/timers.h"

#include "runtime/base/install.h"
#include "runtime/modules/gpu/binding.h"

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

void sp_gpu_load_plugin(void (*exiting)(void))
{
    static struct sp_gpu_host host = {find_stream, begin_wait, end_wait, NULL};
    if (host.exiting)
        return;
    host.exiting = exiting;
    struct sp_error error;
    const struct sp_gpu_plugin *loaded = sp_plugin_load("gpu", &error);
    if (loaded)
        loaded->open(&host);
    else
        sp_warn("%s", error.text);
    plugin = loaded;
}
