/* The ways in which shells, env and Python replace themselves with another program. */
#include <dlfcn.h>
#include <unistd.h>

#include "runtime/inner/link.h"

static __typeof__(execve) *next_execve;
static __typeof__(execvp) *next_execvp;

/* Looked up early, since dlsym() is not safe in the child of a fork() or vfork(). */
__attribute__((constructor)) static void find_next_execs(void)
{
    *(void **)&next_execve = dlsym(RTLD_NEXT, "execve");
    *(void **)&next_execvp = dlsym(RTLD_NEXT, "execvp");
}

SP_API int execve(const char *path, char *const argv[], char *const envp[])
{
    if (!next_execve)
        find_next_execs();
    if (sp_inner_link())
        sp_inner.hook_executing(path, envp);
    return next_execve(path, argv, envp);
}

SP_API int execv(const char *path, char *const argv[])
{
    return execve(path, argv, environ);
}

SP_API int execvp(const char *file, char *const argv[])
{
    if (!next_execvp)
        find_next_execs();
    if (sp_inner_link())
        sp_inner.hook_executing(file, environ);
    return next_execvp(file, argv);
}
