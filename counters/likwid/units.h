/* What a LIKWID counter covers, as its name tells it. Thread-safe. */
#ifndef SP_COUNTERS_LIKWID_UNITS_H
#define SP_COUNTERS_LIKWID_UNITS_H

#include "counters/group/group.h"

enum sp_unit {
    SP_UNIT_CPU,
    SP_UNIT_CORE,   /* shared by a core's hardware threads */
    SP_UNIT_CACHE,  /* one of AMD's L3 caches */
    SP_UNIT_SOCKET, /* memory channels, links, Intel's L3, energy */
    SP_UNIT_GAUGE,  /* a level, such as a temperature, and not a count */
};

enum sp_unit sp_likwid_unit(const struct sp_group_event *event);

/* Whether the symbol is of a family of counters that LIKWID is known to have. */
bool sp_likwid_is_counter(const char *symbol);

/* Whether the counter has a register that selects its event. */
bool sp_likwid_is_programmable(const struct sp_group_event *event);

#endif
