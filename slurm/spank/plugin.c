/* The SPANK plugin behind `srun --scope[=GROUP]`.
 *
 * Slurm loads it into srun, sbatch and salloc, and as root into slurmd and slurmstepd, where it
 * only notes the option. All else happens in a task's own process, once that has become the user.
 * It changes the task's command and does not exec by itself, since Slurm has yet to run other
 * plugins and the task prologs, and to set the task's limits. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/base/install.h"
#include "slurm/spank/task.h"

#pragma GCC visibility push(default)
#include <slurm/spank.h>
SPANK_PLUGIN(scope_profiler, 1)
#pragma GCC visibility pop

static bool is_requested;
static char group[PATH_MAX];

static int note_option(int value, const char *argument, int remote)
{
    (void)value, (void)remote;
    /* On its way from sbatch to srun, no argument turns into "(null)". */
    if (!argument || strcmp(argument, "(null)") == 0)
        argument = "";
    /* A name that is cut short is an unknown group, of which the launcher warns. */
    snprintf(group, sizeof group, "%s", argument);
    is_requested = true;
    return 0;
}

int slurm_spank_init(spank_t spank, int count, char **arguments)
{
    static struct spank_option option = {
        .name = "scope",
        .arginfo = "GROUP",
        .usage = "profile the tasks with scope-profiler; GROUP is optional",
        .has_arg = 2,
        .cb = note_option,
    };
    (void)count, (void)arguments;
    /* slurmd takes no options, and a failure here would stop it. */
    spank_option_register(spank, &option);
    return 0;
}

/* The batch script, the extern step and salloc's shell have numbers at the top of the range. */
static bool is_step_of_srun(spank_t spank)
{
    uint32_t step;
    return spank_get_item(spank, S_JOB_STEPID, &step) == ESPANK_SUCCESS && step <= INT32_MAX;
}

static int check(spank_err_t result, struct sp_error *error)
{
    return result == ESPANK_SUCCESS ? 0 : sp_fail(error, "%s", spank_strerror(result));
}

#if HAVE_DECL_SPANK_PREPEND_TASK_ARGV
static int prepend(spank_t spank, char *program, struct sp_error *error)
{
    spank_unsetenv(spank, SP_SPANK_PROGRAM_VARIABLE);
    return check(spank_prepend_task_argv(spank, 1, (const char *[]){program, NULL}), error);
}
#else
/* With --multi-prog the step's command is the name of the file, and then its text. */
static bool is_multi_prog(int count, char **words)
{
    char head[256];
    return count > 1 && sp_read_text(words[0], head, sizeof head) > 0 &&
           strncmp(head, words[1], sizeof head - 1) == 0;
}

/* This Slurm cannot lengthen a command. But it executes the very vector that it shows us, and
 * this process has its own copy, so the first word can give way. */
static int prepend(spank_t spank, char *program, struct sp_error *error)
{
    int count;
    char **words;
    if (check(spank_get_item(spank, S_JOB_ARGV, &count, &words), error) < 0)
        return -1;
    if (count < 1)
        return sp_fail(error, "the step has no command");
    if (is_multi_prog(count, words))
        return sp_fail(error, "this Slurm hides the commands of --multi-prog; "
                              "put scope-launch in front of each");
    if (check(spank_setenv(spank, SP_SPANK_PROGRAM_VARIABLE, words[0], 1), error) < 0)
        return -1;
    words[0] = program;
    return 0;
}
#endif

static int wrap_task(spank_t spank, struct sp_error *error)
{
    static char program[PATH_MAX];
    char container[PATH_MAX];
    if (spank_getenv(spank, "SLURM_CONTAINER", container, sizeof container) == ESPANK_SUCCESS)
        return sp_fail(error, "the step runs in a container; use scope-launch inside it");
    if (sp_install_path(program, SP_INSTALL_PLUGINS, SP_SPANK_TASK) < 0 ||
        access(program, X_OK) < 0)
        return sp_fail(error, "cannot run %s: %m", program);
    /* As --group does, the flag displaces both variables. */
    if (group[0]) {
        spank_unsetenv(spank, "SCOPE_PROFILER_EVENTS");
        if (check(spank_setenv(spank, "SCOPE_PROFILER_GROUP", group, 1), error) < 0)
            return -1;
    }
    return prepend(spank, program, error);
}

int slurm_spank_task_init(spank_t spank, int count, char **arguments)
{
    struct sp_error error;
    uint32_t rank = 0;
    (void)count, (void)arguments;
    if (!is_requested || !is_step_of_srun(spank) || wrap_task(spank, &error) == 0)
        return 0;
    spank_get_item(spank, S_TASK_GLOBAL_ID, &rank);
    if (rank == 0)
        sp_warn("--scope has no effect: %s", error.text);
    return 0;
}
