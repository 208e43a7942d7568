/* The ways in which a process starts or becomes another program. Within libc they do not call
 * each other through the loader, so each needs its own definition. */
#include <dlfcn.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/internal/link.h"

typedef int exec_function(const char *command, char *const argv[], char *const envp[]);

static exec_function *next_execve, *next_execvpe;
static __typeof__(execvp) *next_execvp;
static __typeof__(posix_spawn) *next_posix_spawn, *next_posix_spawnp;
static __typeof__(system) *next_system;
static __typeof__(popen) *next_popen;

/* Looked up early, since dlsym() is not safe in the child of a fork() or vfork(). */
__attribute__((constructor)) static void find_next_execs(void)
{
    *(void **)&next_posix_spawn = dlsym(RTLD_NEXT, "posix_spawn");
    *(void **)&next_posix_spawnp = dlsym(RTLD_NEXT, "posix_spawnp");
    *(void **)&next_system = dlsym(RTLD_NEXT, "system");
    *(void **)&next_popen = dlsym(RTLD_NEXT, "popen");
    *(void **)&next_execve = dlsym(RTLD_NEXT, "execve");
    *(void **)&next_execvpe = dlsym(RTLD_NEXT, "execvpe");
    *(void **)&next_execvp = dlsym(RTLD_NEXT, "execvp");
}

/* `hook` is one of the library's table, which is read only once that is linked. */
static void announce(__typeof__(sp_hook_executing) *const *hook, const char *command,
                     char *const envp[])
{
    if (!next_execve)
        find_next_execs();
    if (sp_library_link())
        (*hook)(command, envp);
}

SP_API int execve(const char *path, char *const argv[], char *const envp[])
{
    announce(&sp_library.hook_executing, path, envp);
    return next_execve(path, argv, envp);
}

SP_API int execvpe(const char *file, char *const argv[], char *const envp[])
{
    announce(&sp_library.hook_executing, file, envp);
    return next_execvpe(file, argv, envp);
}

SP_API int execv(const char *path, char *const argv[])
{
    return execve(path, argv, environ);
}

SP_API int execvp(const char *file, char *const argv[])
{
    announce(&sp_library.hook_executing, file, environ);
    return next_execvp(file, argv);
}

/* The arguments end with NULL. */
static int exec_list(exec_function *exec, const char *command, const char *first, va_list rest,
                     bool environment_follows)
{
    va_list counted;
    va_copy(counted, rest);
    size_t count = 0;
    for (const char *word = first; word; word = va_arg(counted, const char *))
        count++;
    va_end(counted);
    char *argv[count + 1]; /* not on the heap, which the child of a vfork() must leave alone */
    argv[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        argv[i] = va_arg(rest, char *);
    return exec(command, argv, environment_follows ? va_arg(rest, char *const *) : environ);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names
#define EXEC_LIST(name, command, exec, environment_follows)                                        \
    SP_API int name(const char *command, const char *arg, ...)                                     \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, arg);                                                                       \
        int result = exec_list(exec, command, arg, rest, environment_follows);                     \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }
// NOLINTEND(bugprone-macro-parentheses)

EXEC_LIST(execl, path, execve, false)
EXEC_LIST(execle, path, execve, true)
EXEC_LIST(execlp, file, execvpe, false)

SP_API int system(const char *command)
{
    announce(&sp_library.hook_spawning, "sh", environ);
    return next_system(command);
}

SP_API FILE *popen(const char *command, const char *modes)
{
    announce(&sp_library.hook_spawning, "sh", environ);
    return next_popen(command, modes);
}

#define SPAWN(name)                                                                                \
    SP_API int name(pid_t *pid, const char *path, const posix_spawn_file_actions_t *file_actions,  \
                    const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])        \
    {                                                                                              \
        announce(&sp_library.hook_spawning, path, envp);                                           \
        return next_##name(pid, path, file_actions, attrp, argv, envp);                            \
    }

SPAWN(posix_spawn)
SPAWN(posix_spawnp) // NOLINT(readability-inconsistent-declaration-parameter-name)
