/* The kernel's CPU affinity as hwloc bitmaps. Needs no topology, so it costs no discovery.
 * Thread-safe. */
#ifndef SP_PLACEMENT_AFFINITY_H
#define SP_PLACEMENT_AFFINITY_H

#include <hwloc.h>
#include <sys/types.h>

/* The CPUs of a process's main thread. */
int sp_affinity_get(pid_t pid, hwloc_bitmap_t cpus);

/* Binds every thread of this process. */
int sp_affinity_set(hwloc_const_bitmap_t cpus);

#endif
