/* LIKWID's view of the node, and its way to the hardware. For the helper only; not thread-safe. */
#ifndef SP_COUNTERS_LIKWID_MACHINE_H
#define SP_COUNTERS_LIKWID_MACHINE_H

#include "counters/backend.h"

/* Fails on a CPU that LIKWID does not know. Must come before the rest. */
int sp_likwid_describe(struct sp_machine *machine, struct sp_error *error);

/* Prepares the perfmon API for these CPUs, and programs nothing. */
int sp_likwid_connect(const struct sp_setup *setup, const int *cpus, int cpu_count,
                      struct sp_error *error);

/* Whether this LIKWID was built to count through perf_event, and not through registers. */
bool sp_likwid_uses_perf(void);

void sp_likwid_measure_constants(double constants[SP_LIKWID_CONSTANTS]);

#endif
