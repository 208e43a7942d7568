#include "runtime/modules/operations.h"

#include <unistd.h>

#include "module_list.h"
#include "runtime/modules/module.h"
#include "runtime/modules/ticker.h"
#include "runtime/own_work.h"

#define DECLARE(name) extern const struct sp_module sp_##name##_module;
#define LIST(name) &sp_##name##_module,

SP_MODULES(DECLARE)

static const struct sp_module *const modules[] = {SP_MODULES(LIST) NULL};

static bool takes_part(const struct sp_recording *recording, int module)
{
    return recording->modules >> module & 1;
}

static void start_child(void)
{
    SP_OWN_WORK_SCOPE;
    sp_ticker_forked();
    for (int i = 0; modules[i]; i++)
        if (modules[i]->forked)
            modules[i]->forked();
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, start_child);
}

void sp_modules_open(struct sp_recording *recording, const struct sp_options *options)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    for (int i = 0; modules[i]; i++) {
        const struct sp_module *module = modules[i];
        if (takes_part(recording, i) || !module->open(recording, options))
            continue;
        recording->modules |= 1U << i;
        if (module->tick)
            sp_ticker_add(recording, module->tick, !module->needs_ticks || module->needs_ticks());
    }
}

void sp_modules_flush(struct sp_recording *recording)
{
    for (int i = 0; modules[i]; i++)
        if (takes_part(recording, i) && modules[i]->flush)
            modules[i]->flush(recording);
}

void sp_modules_close(struct sp_recording *recording, bool is_normal)
{
    for (int i = 0; modules[i]; i++)
        if (takes_part(recording, i) && modules[i]->close)
            modules[i]->close(recording, is_normal);
}

bool sp_modules_remove_unused(const struct sp_recording *recording)
{
    bool is_sampled = false;
    for (int i = 0; recording && modules[i]; i++) {
        if (!takes_part(recording, i) || !modules[i]->is_worth_keeping)
            continue;
        if (modules[i]->is_worth_keeping(recording))
            return false;
        is_sampled = true;
    }
    /* The child of a vfork() sees its parent's. */
    if (!is_sampled || (recording->store.header->flags & SP_JOURNAL_COUNTS) ||
        recording->store.header->process.pid != getpid())
        return false;
    unlink(recording->store.path);
    return true;
}
