/* The command line of scope-merge. */
#ifndef SP_MERGE_COMMAND_H
#define SP_MERGE_COMMAND_H

#include <limits.h>
#include <stdbool.h>

#include "runtime/base/error.h"

struct sp_merge_command {
    char output[PATH_MAX]; /* absolute */
    char into[PATH_MAX];   /* absolute, or empty */
    const char *run;       /* or NULL for the newest */
    const char *answer;    /* if not NULL, only print this: the help or the version */
    int every_ms;          /* or 0 to merge once */
    bool quiet, compress, keep, ended, print_file;
};

int sp_merge_command_parse(struct sp_merge_command *command, int argc, char **argv,
                           struct sp_error *error);

#endif
