/* The memory that a process and all its descendants hold together: the sum of their proportional
 * set sizes, so a shared page counts once. A peak between two looks can be missed. Not
 * thread-safe. */
#ifndef SP_OBSERVER_FOOTPRINT_H
#define SP_OBSERVER_FOOTPRINT_H

#include <stdbool.h>
#include <stdint.h>

#include "runtime/base/process.h"

/* Starts as zeros. */
struct sp_footprint {
    int64_t peak_bytes; /* stays 0 while one process has nearly all */
    int64_t search_ns;  /* CPU time that it last took to find the processes */

    int64_t first_ns, spent_ns; /* when it started, and what it has spent on reading page tables */
    int64_t measured_resident, next_routine_ns;
};

/* Takes a look at `root`, its descendants, and the processes with a journal in the folder
 * `journals`. Returns whether the peak has grown. */
bool sp_footprint_update(struct sp_footprint *footprint, const struct sp_process *root,
                         const char *journals);

#endif
