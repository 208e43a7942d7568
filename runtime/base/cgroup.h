/* What this process's cgroup and those above it allow, in either version of cgroups. Each result is
 * UINT64_MAX if there is no limit. Thread-safe; uses no heap. */
#ifndef SP_BASE_CGROUP_H
#define SP_BASE_CGROUP_H

#include <stdint.h>

uint64_t sp_cgroup_process_limit(void);

/* The bytes that all processes of the cgroup together can still take before the kernel kills one of
 * them. Cached files count as free. */
uint64_t sp_cgroup_free_memory(void);

#endif
