/* What scope-launch hands to the processes of a rank, through the environment. */
#ifndef SP_RUN_LAUNCH_H
#define SP_RUN_LAUNCH_H

#include <stdbool.h>

#include "runtime/base/error.h"
#include "runtime/run/address.h"

struct sp_launch {
    struct sp_opener opener; /* the launched process */
    char pinning[256];       /* what placement did, in words */
    char note[2048]; /* empty, or a remark for the profile, such as why nothing is counted */
};

/* Sets the variables that put a program under `folder`'s run, the options included. LD_PRELOAD is
 * the caller's business. Not thread-safe. */
int sp_launch_export(const struct sp_launch *launch, const struct sp_run_folder *folder,
                     const struct sp_options *options, struct sp_error *error);

/* Reads what sp_launch_export() has set. Returns false if this process is not under scope-launch.
 */
bool sp_launch_import(struct sp_launch *launch, struct sp_run_folder *folder);

/* Whether a program that is started with these variables is under scope-launch. */
bool sp_launch_is_in(char *const *variables);

/* Whether variables as /proc has them, each ended by a NUL, are those of a program under the launch
 * of this process. Our own helpers are not. */
bool sp_launch_is_of(const struct sp_process *launched, const char *variables, size_t size);

/* Whether these variables are for one of Valgrind's tools. Such a tool is statically linked, but
 * loads the program as usual, with all variables but VALGRIND_LAUNCHER. */
bool sp_launch_is_by_valgrind(char *const *variables);

#endif
