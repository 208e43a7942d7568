/* jemalloc's own interface, whose blocks may come from malloc() and go to free(). These names are
 * not exported, since programs look for them to learn which allocator they have. */
#include <dlfcn.h>
#include <string.h>

#include "runtime/base/exports.h"
#include "runtime/base/imports.h"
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

#define WRAPPER(name)                                                                              \
    {                                                                                              \
#name, (void **)&next_##name, __extension__(void *) own_##name                             \
    }

static const struct wrapper {
    const char *name;
    void **next, *own;
} wrappers[] = {WRAPPER(mallocx), WRAPPER(rallocx), WRAPPER(dallocx), WRAPPER(sdallocx), {0}};

static void *choose(const struct sp_import *import, void *context)
{
    (void)context;
    for (const struct wrapper *wrapper = wrappers; wrapper->name && !import->is_own; wrapper++)
        if (strcmp(import->name, wrapper->name) == 0)
            return wrapper->own;
    return NULL;
}

void sp_wrap_jemalloc(void)
{
    const void *allocator = sp_next_function("malloc");
    for (const struct wrapper *wrapper = wrappers; wrapper->name; wrapper++) {
        *wrapper->next = sp_next_function(wrapper->name);
        dlerror();
        if (!*wrapper->next || !sp_are_of_one_object(*wrapper->next, allocator))
            return;
    }
    for (const struct wrapper *wrapper = wrappers; wrapper->name; wrapper++)
        sp_exports_replace(*wrapper->next, wrapper->own);
    sp_imports_rebind(0, choose, NULL);
}
