/* The plugin "placement": binds a rank to its share of the node. Not thread-safe. */
#ifndef SP_PLUGINS_PLACEMENT_H
#define SP_PLUGINS_PLACEMENT_H

#include <stdbool.h>

#include "runtime/base/error.h"
#include "runtime/base/job.h"
#include "runtime/base/options.h"
#include "runtime/base/process.h"

struct sp_placement {
    char cpus[SP_CPU_LIST_SIZE]; /* the rank's CPUs afterwards, such as "0-3" */
    char action[256];            /* what was done and why, in words */
    char warning[512];           /* empty, or what the user should know */
    bool exclusive;              /* no other rank of the job runs on these CPUs */
};

struct sp_pin_request {
    enum sp_pin_mode mode;
    const struct sp_job *job;
    bool for_likwid; /* `auto` then pins even ranks that the user wants unbound */
    bool show;       /* print the placement */
    bool is_trial;   /* print nothing, since another call follows */
};

struct sp_placement_plugin {
    /* Binds every thread of this process. Prints the warning. */
    int (*pin)(const struct sp_pin_request *request, struct sp_placement *placement,
               struct sp_error *error);

    /* Whether the user has told srun or mpirun not to bind the ranks. */
    bool (*is_binding_declined)(void);

    /* `exclusive` takes it that the node's other ranks are pinned alike, which is not so if only
     * some ranks are profiled. This watches them, for a few seconds at most, and returns false if
     * one stays on this rank's CPUs. */
    bool (*confirm_exclusive)(const struct sp_job *job);
};

#endif
