/* Looks at the node's other ranks through /proc: they are the children of the daemon that started
 * this one. It needs nothing of them, so they need not be profiled. Not collective, and no function
 * keeps state. */
#ifndef SP_PLACEMENT_SIBLINGS_H
#define SP_PLACEMENT_SIBLINGS_H

#include <hwloc.h>
#include <stdbool.h>
#include <sys/types.h>

#include "runtime/base/job.h"

/* How another rank's CPUs lie to ours. */
enum sp_relation {
    SP_UNSEEN,   /* not started yet, ended, or hidden */
    SP_APART,    /* none in common */
    SP_INSIDE,   /* the same CPUs, or the part of them that it has taken */
    SP_CROSSING, /* some of ours, and others */
};

struct sp_sibling {
    enum sp_relation relation;
    int cpu_count;
    pid_t pid; /* 0 if unknown */
};

/* The nearest ancestor that is not part of this rank, or 0. `variable` holds the local rank. */
pid_t sp_siblings_daemon(const char *variable);

/* A process's parent, or 0. */
pid_t sp_siblings_parent(pid_t pid);

struct sp_sibling_search {
    const struct sp_job *job;
    const char *variable;
    pid_t daemon;
    hwloc_const_bitmap_t cpus; /* ours */
    bool until_apart;          /* wait for the ranks that are inside them to leave */
    int patience_ms;           /* how long to wait while nothing changes */
};

/* Fills in one zeroed entry per local rank, but for our own. Waits for ranks that are yet to
 * start, and for crossing ones, which a wrapper such as numactl may be about to bind. */
void sp_siblings_observe(const struct sp_sibling_search *search, struct sp_sibling *siblings);

#endif
