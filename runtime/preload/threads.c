/* A thread that the sampler knows from its start is sampled even while all others sleep. */
#include <dlfcn.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/internal/link.h"

SP_API int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*routine)(void *argument), void *argument)
{
    static __typeof__(pthread_create) *_Atomic next;
    if (!next)
        next = __extension__(__typeof__(pthread_create) *) dlsym(RTLD_NEXT, "pthread_create");
    if (!sp_library_link())
        return next(thread, attributes, routine, argument);
    return sp_library.hook_create_thread(next, thread, attributes, routine, argument);
}

/* The sampler must learn if the application takes a thread's signal stack away. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved names
SP_API int sigaltstack(const stack_t *wanted, stack_t *old)
{
    return sp_library_link() ? sp_library.hook_sigaltstack(wanted, old)
                             : (int)syscall(SYS_sigaltstack, wanted, old);
}
