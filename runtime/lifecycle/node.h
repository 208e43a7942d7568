/* What the kernel says about this node's CPUs, without hwloc. Thread-safe. */
#ifndef SP_LIFECYCLE_NODE_H
#define SP_LIFECYCLE_NODE_H

/* The CPUs that a job here could have: those online, or fewer in a container. */
int sp_node_cpu_count(void);

/* How many NUMA nodes hold a CPU of a list such as "0-3,8"; -1 if that is not known. */
int sp_node_numa_span(const char *cpus);

#endif
