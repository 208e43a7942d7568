/* jemalloc's own interface, whose blocks may come from malloc() and go to free(). These names are
 * not exported, since programs look for them to learn which allocator they have. */
#include <dlfcn.h>

#include "runtime/modules/memory/preload/wrapping.h"

static void *(*next_mallocx)(size_t size, int flags);
static void *(*next_rallocx)(void *block, size_t size, int flags);
static void (*next_dallocx)(void *block, int flags);
static void (*next_sdallocx)(void *block, size_t size, int flags);

static void *own_mallocx(size_t size, int flags)
{
    int64_t countdown = sp_hide();
    return sp_count(next_mallocx(size, flags), size, countdown);
}

static void *own_rallocx(void *block, size_t size, int flags)
{
    struct sp_holdings taken;
    int64_t countdown = sp_before_resize(block, &taken);
    return sp_after_resize(block, &taken, next_rallocx(block, size, flags), size, countdown);
}

static void own_dallocx(void *block, int flags)
{
    if (sp_may_be_sampled(block))
        sp_hooks.freeing(block, NULL);
    next_dallocx(block, flags);
}

static void own_sdallocx(void *block, size_t size, int flags)
{
    if (sp_may_be_sampled(block))
        sp_hooks.freeing(block, NULL);
    next_sdallocx(block, size, flags);
}

#define ROW(name) SP_WRAPPER(name, own_##name, SP_REDIRECT_ALL, (void **)&next_##name)

void sp_wrap_jemalloc(void)
{
    struct sp_wrapper wrappers[] = {ROW(mallocx), ROW(rallocx), ROW(dallocx), ROW(sdallocx), {0}};
    const void *allocator = sp_next_definition("malloc");
    for (const struct sp_wrapper *wrapper = wrappers; wrapper->name; wrapper++) {
        *wrapper->next = sp_next_definition(wrapper->name);
        dlerror();
        if (!sp_are_of_one_object(*wrapper->next, allocator))
            return;
    }
    sp_interpose(&(struct sp_interposer){.wrappers = wrappers});
}
