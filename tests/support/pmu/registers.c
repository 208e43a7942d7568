#include "registers.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "events.h"

#define CORE_BANK 0xC0010200U
#define SOCKET_BANK 0xC0010240U
#define MPERF 0xC00000E7U
#define APERF 0xC00000E8U

enum { MAX_CPUS = 4096, CORE_COUNTERS = 6, SOCKET_COUNTERS = 4, ENABLE_BIT = 22, WIDTH = 48 };

struct counter {
    _Atomic uint64_t control, count;
};

/* tests/support/pmu.py knows this layout. */
static struct machine {
    uint64_t has_no_pmu;
    struct counter socket[SOCKET_COUNTERS];
    struct {
        struct counter core[CORE_COUNTERS];
        _Atomic uint64_t cycles;
    } cpus[MAX_CPUS];
} * machine;

void pmu_open_registers(const char *path)
{
    int fd = open(path, O_RDWR | O_CLOEXEC);
    machine = mmap(NULL, sizeof *machine, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (machine == MAP_FAILED) {
        perror(path);
        abort();
    }
    close(fd);
}

static _Atomic uint64_t *find_register(int cpu, uint32_t address)
{
    struct counter *counter = NULL;
    if (machine->has_no_pmu)
        return NULL;
    if (address == MPERF || address == APERF)
        return &machine->cpus[cpu].cycles;
    if (address - CORE_BANK < 2 * CORE_COUNTERS)
        counter = &machine->cpus[cpu].core[(address - CORE_BANK) / 2];
    else if (address - SOCKET_BANK < 2 * SOCKET_COUNTERS)
        counter = &machine->socket[(address - SOCKET_BANK) / 2];
    else
        return NULL;
    return address % 2 ? &counter->count : &counter->control;
}

uint64_t pmu_read_register(int cpu, uint32_t address)
{
    _Atomic uint64_t *found = find_register(cpu, address);
    return found ? *found : 0;
}

void pmu_write_register(int cpu, uint32_t address, uint64_t value)
{
    _Atomic uint64_t *found = find_register(cpu, address);
    if (found)
        *found = value;
}

int pmu_selected_event(uint64_t control)
{
    return (int)((control & 0xFF) | (control >> 24 & 0xF00));
}

static void advance(struct counter *counters, int size, int event, uint64_t count)
{
    for (struct counter *counter = counters; counter < counters + size; counter++) {
        bool is_enabled = counter->control >> ENABLE_BIT & 1;
        if (is_enabled && pmu_selected_event(counter->control) == event) {
            counter->count += count;
            counter->count &= (UINT64_C(1) << WIDTH) - 1;
        }
    }
}

void pmu_count_on_cpu(int cpu, int event, uint64_t count)
{
    advance(machine->cpus[cpu].core, CORE_COUNTERS, event, count);
    if (event == PMU_CYCLES)
        machine->cpus[cpu].cycles += count;
}

void pmu_count_on_socket(int event, uint64_t count)
{
    advance(machine->socket, SOCKET_COUNTERS, event, count);
}
