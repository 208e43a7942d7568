/* Shells such as dash, and multiprocessing's workers, end with _exit(), which runs no handler. */
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/internal/link.h"

static void (*next_exit)(int status);

__attribute__((constructor)) static void find_next_exit(void)
{
    *(void **)&next_exit = dlsym(RTLD_NEXT, "_exit");
}

// NOLINTBEGIN(bugprone-reserved-identifier): these are libc's functions
SP_API void _exit(int status)
{
    if (sp_library_link())
        sp_library.hook_exiting(status);
    if (next_exit)
        next_exit(status);
    for (;;)
        syscall(SYS_exit_group, status);
}

SP_API void _Exit(int status)
{
    _exit(status);
}
// NOLINTEND(bugprone-reserved-identifier)
