#include "runtime/modules/sampling/redirect.h"

#include "runtime/base/interpose.h"
#include "runtime/hooks.h"
#include "runtime/modules/sampling/altstack.h"

static __typeof__(pthread_create) *next_create;

static int create_thread(pthread_t *thread, const pthread_attr_t *attributes,
                         void *(*routine)(void *argument), void *argument)
{
    return sp_hook_create_thread(next_create, thread, attributes, routine, argument);
}

void sp_sampler_redirect_calls(void)
{
    static struct sp_wrapper wrappers[] = {
        SP_WRAPPER(pthread_create, create_thread, SP_REDIRECT_ALL, (void **)&next_create),
        SP_WRAPPER(sigaltstack, sp_hook_sigaltstack, SP_REDIRECT_ALL),
        {0},
    };
    static struct sp_interposer interposer = {.wrappers = wrappers, .replaces_preload = true};
    sp_interpose(&interposer);
}
