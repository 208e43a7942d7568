/* LIKWID's view of the node, and its way to the hardware. For the helper only; not thread-safe. */
#ifndef SP_COUNTERS_LIKWID_MACHINE_H
#define SP_COUNTERS_LIKWID_MACHINE_H

#include "counters/backend.h"

/* Fills in `machine`, or fails on a CPU that LIKWID does not know. Call it before the other
 * functions here. */
int sp_likwid_describe(struct sp_machine *machine, struct sp_error *error);

/* Prepares the perfmon API for these CPUs, and programs nothing. */
int sp_likwid_connect(struct sp_setup *setup, const int *cpus, int cpu_count,
                      struct sp_error *error);

/* Whether LIKWID has kept an event: perfmon_addEventSet() succeeds even if it drops some. `set` is
 * what that returned. */
bool sp_likwid_has_accepted(int set, int event);

void sp_likwid_measure_constants(double constants[SP_LIKWID_CONSTANTS]);

#endif
