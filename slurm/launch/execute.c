#include "slurm/launch/execute.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/files.h"

#define RELAY_VARIABLE "SCOPE_PROFILER_LAUNCH_RELAY"

static bool is_text(const char *path)
{
    char head[128];
    ssize_t length = sp_read_text(path, head, sizeof head);
    return length >= 0 && (strchr(head, '\n') || strlen(head) == (size_t)length);
}

void sp_command_execute(const struct sp_command *command, char **argv, struct sp_error *error)
{
    /* execvp() gives what the kernel rejects to sh. That suits a script without "#!", but sh would
     * also take a foreign program's bytes for commands. */
    if (is_text(command->file))
        execvp(command->file, argv);
    else
        execv(command->file, argv);
    if (errno == ENOENT)
        sp_fail(error, "cannot run %s: its dynamic loader is missing", command->program);
    else
        sp_fail(error, "cannot run %s: %m", command->file);
}

/* It has the command's own arguments, so that the profile shows those. */
void sp_relay_execute(const struct sp_command *command, char **argv, struct sp_error *error)
{
    if (setenv(RELAY_VARIABLE, command->file, 1) == 0)
        execv("/proc/self/exe", argv);
    sp_fail(error, "cannot start scope-launch again for %s: %m", command->file);
}

int sp_relay_resume(char **argv)
{
    const char *file = getenv(RELAY_VARIABLE);
    if (!file)
        return 0;
    unsetenv(RELAY_VARIABLE); /* its text stays, since it came with the process */
    execv(file, argv);
    sp_warn("cannot run %s: %m", file);
    return -1;
}

bool sp_command_starts_ranks(const char *name)
{
    static const char *const launchers[] = {"srun",  "mpirun", "mpiexec", "orterun", "prterun",
                                            "aprun", "jsrun",  "ibrun",   NULL};
    name = basename(name);
    for (const char *const *launcher = launchers; *launcher; launcher++) {
        size_t length = strlen(*launcher);
        if (strncmp(name, *launcher, length) != 0)
            continue;
        const char *rest = name + length;
        if (!*rest || !strcmp(rest, ".openmpi") || !strcmp(rest, ".mpich") ||
            !strcmp(rest, ".hydra"))
            return true;
    }
    return false;
}
