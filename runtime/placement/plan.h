/* Divides CPUs among the ranks that share them. A pure function of its arguments: every rank
 * computes the same division, and takes its own CPUs. */
#ifndef SP_PLACEMENT_PLAN_H
#define SP_PLACEMENT_PLAN_H

#include <hwloc.h>
#include <stdbool.h>

#include "runtime/base/options.h"

struct sp_plan_request {
    enum sp_pin_mode mode; /* not SP_PIN_NONE */
    int rank, rank_count;  /* among those that share the CPUs */
    int threads;           /* of each rank, or 0 if unknown */
};

struct sp_plan {
    hwloc_bitmap_t cpus; /* the caller's; set to a part of the allowed CPUs, never an empty one */
    int core_count;      /* of the allowed CPUs */
    bool left_alone;     /* `auto` found no room, and `cpus` is all that is allowed */
    bool exclusive;      /* no other of the ranks gets any of `cpus` */
};

/* Fills in `plan` for one rank. Fails with ENOMEM, or with ENODEV if the topology has none of the
 * allowed CPUs. */
int sp_plan_make(hwloc_topology_t topology, hwloc_const_bitmap_t allowed,
                 const struct sp_plan_request *request, struct sp_plan *plan);

/* The number of threads that a value of OMP_NUM_THREADS asks for: for nested teams, as with "4,2",
 * their product. Returns 0 for NULL and for what OpenMP would reject. */
int sp_plan_parse_threads(const char *omp_num_threads);

#endif
