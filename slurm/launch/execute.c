#include "slurm/launch/execute.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/files.h"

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
