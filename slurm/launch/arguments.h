/* scope-launch's command line. */
#ifndef SP_LAUNCH_ARGUMENTS_H
#define SP_LAUNCH_ARGUMENTS_H

#include "runtime/base/error.h"
#include "runtime/base/options.h"
#include "slurm/launch/announce.h"

/* Set by spank-task, for scope-launch alone. */
#define SP_LENIENT_VARIABLE "SCOPE_PROFILER_LAUNCH_LENIENT"

enum sp_action { SP_ACTION_RUN, SP_ACTION_HELP, SP_ACTION_VERSION, SP_ACTION_LIST_GROUPS };

struct sp_arguments {
    enum sp_action action;
    struct sp_options options; /* the variables, overridden by the flags */
    bool is_lenient;           /* under `srun --scope`, where not even a mistake may stop the job */
    char **command;            /* points into argv; not empty for SP_ACTION_RUN */
};

/* Reads the variables and the command line, and unsets the variables that flags override. Not
 * thread-safe. */
int sp_arguments_parse(struct sp_arguments *arguments, int argc, char **argv,
                       struct sp_warnings *warnings, struct sp_error *error);

void sp_arguments_print_help(void);

#endif
