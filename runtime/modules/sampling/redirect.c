#include "runtime/modules/sampling/redirect.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/exports.h"
#include "runtime/base/imports.h"
#include "runtime/hooks.h"
#include "runtime/modules/sampling/altstack.h"

/* A call, since the function's address may be an entry of the program's that leads back here. */
static int create_plainly(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*routine)(void *argument), void *argument)
{
    return pthread_create(thread, attributes, routine, argument);
}

static int create_thread(pthread_t *thread, const pthread_attr_t *attributes,
                         void *(*routine)(void *argument), void *argument)
{
    return sp_hook_create_thread(create_plainly, thread, attributes, routine, argument);
}

static void *choose(const struct sp_import *import, void *context)
{
    (void)context;
    if (import->is_own || strstr(import->object, "libscope_profiler"))
        return NULL;
    if (strcmp(import->name, "sigaltstack") == 0)
        return __extension__(void *) sp_hook_sigaltstack;
    return strcmp(import->name, "pthread_create") == 0 ? __extension__(void *) create_thread : NULL;
}

void sp_sampler_redirect_calls(void)
{
    static pid_t process;
    static int rebound_objects;
    /* A forked child may find the loader locked for good. */
    if (process && process != getpid())
        return;
    process = getpid();
    if (sp_imports_are_preloaded("pthread_create"))
        return;
    if (rebound_objects == 0) {
        sp_exports_replace(dlsym(RTLD_DEFAULT, "pthread_create"),
                           __extension__(void *) create_thread);
        sp_exports_replace(dlsym(RTLD_DEFAULT, "sigaltstack"),
                           __extension__(void *) sp_hook_sigaltstack);
    }
    rebound_objects = sp_imports_rebind(rebound_objects, choose, NULL);
}
