/* spank-task: becomes `scope-launch -- command...`, or the command itself where that would be
 * wrong. Unlike the plugin, it sees the command and the environment that the task really has. */
#include "slurm/spank/task.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/error.h"
#include "runtime/base/files.h"
#include "slurm/launch/arguments.h"

enum { EXIT_USAGE = 2, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

static bool is_one_of(const char *path, const char *const *names)
{
    for (; *names; names++)
        if (strcmp(basename(path), *names) == 0)
            return true;
    return false;
}

static bool needs_launcher(char **command)
{
    /* mpirun starts these by srun, and they are no ranks. */
    static const char *const daemons[] = {
        "orted", "prted", "hydra_pmi_proxy", "hydra_bstrap_proxy", "pmi_proxy", NULL};
    /* These may come after a wrapper, such as env or numactl. */
    static const char *const ours[] = {"scope-launch", "scope-merge", NULL};
    for (char **word = command; *word; word++)
        if (is_one_of(*word, ours))
            return false;
    return !is_one_of(command[0], daemons);
}

/* With --bcast=FOLDER/, Slurm adds the name of its copy only to the word that it executes. */
static char *complete_broadcast_name(char *program)
{
    static char path[PATH_MAX];
    const char *job = getenv("SLURM_JOB_ID");
    const char *step = getenv("SLURM_STEP_ID");
    const char *node = getenv("SLURMD_NODENAME");
    bool is_copy = !*basename(program) && job && step && node &&
                   sp_path(path, "%sslurm_bcast_%s.%s_%s", program, job, step, node) == 0 &&
                   sp_exists(path);
    return is_copy ? path : program;
}

static void become_launcher(const char *self, char **command)
{
    char folder[PATH_MAX];
    char launcher[PATH_MAX];
    size_t count = 0;
    while (command[count])
        count++;
    sp_path_parent(folder, self);
    sp_path(launcher, "%s/../" SP_LIB_TO_BIN "/scope-launch", folder);
    char **words = calloc(count + 3, sizeof *words);
    if (words && setenv(SP_LENIENT_VARIABLE, "1", 1) == 0) {
        words[0] = launcher;
        words[1] = "--";
        memcpy(words + 2, command, count * sizeof *words);
        execv(launcher, words);
    }
    const char *rank = getenv("SLURM_PROCID");
    if (!rank || strcmp(rank, "0") == 0)
        sp_warn("--scope has no effect: cannot run %s: %m", launcher);
    unsetenv(SP_LENIENT_VARIABLE);
    free(words);
}

int main(int argc, char **argv)
{
    static char program[PATH_MAX];
    const char *self = argv[0];
    const char *displaced = getenv(SP_SPANK_PROGRAM_VARIABLE);
    char **command = argv + 1;
    if (displaced) {
        sp_path(program, "%s", displaced);
        unsetenv(SP_SPANK_PROGRAM_VARIABLE);
        *--command = program;
    } else if (argc < 2) {
        sp_warn("this program is for the SPANK plugin; use srun --scope, or scope-launch");
        return EXIT_USAGE;
    }
    command[0] = complete_broadcast_name(command[0]);
    if (needs_launcher(command))
        become_launcher(self, command);
    execvp(command[0], command);
    sp_warn("cannot run %s: %m", command[0]);
    return errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
