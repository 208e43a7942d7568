/* The registers of a simulated AMD Zen 3 node with one socket. They live in a file, so that all
 * processes of a test see one machine. Unit masks are ignored. */
#ifndef PMU_REGISTERS_H
#define PMU_REGISTERS_H

#include <stdint.h>

/* Maps the file, which the test has made. While its first byte is not 0 the machine has no PMU:
 * as on a virtual machine, its registers take every write and read as 0. */
void pmu_open_registers(const char *path);

uint64_t pmu_read_register(int cpu, uint32_t address);
void pmu_write_register(int cpu, uint32_t address, uint64_t value);

/* Advances the enabled counters of that CPU, or of the memory channels, that select the event. */
void pmu_count_on_cpu(int cpu, int event, uint64_t count);
void pmu_count_on_socket(int event, uint64_t count);

/* The event that a control register, or perf's raw configuration, selects. */
int pmu_selected_event(uint64_t control);

#endif
