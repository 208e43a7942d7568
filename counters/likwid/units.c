#include "counters/likwid/units.h"

#include <fnmatch.h>
#include <stdio.h>

#include "counters/group/names.h"

static bool matches_any(const char *symbol, const char *const *patterns)
{
    /* FNM_CASEFOLD follows the application's locale. */
    char upper[SP_GROUP_TEXT_SIZE];
    snprintf(upper, sizeof upper, "%s", symbol);
    sp_name_to_upper(upper);
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, upper, 0) == 0)
            return true;
    return false;
}

enum sp_unit sp_likwid_unit(const struct sp_group_event *event)
{
    static const char *const gauges[] = {"*TMP[0-9]*",    "VTG*",         "TMA*",
                                         "QBOX?FIX[0-9]", "SBOX[0-2]FIX", NULL};
    static const char *const of_cpu[] = {"PMC*", "FIXC*", "[AMP]PERF", "*PURR", NULL};
    if (matches_any(event->symbol, gauges))
        return SP_UNIT_GAUGE;
    if (matches_any(event->symbol, of_cpu))
        return SP_UNIT_CPU;
    if (sp_is_alike(event->name, "RAPL_CORE_ENERGY"))
        return SP_UNIT_CORE;
    return sp_name_starts(event->symbol, "CPMC") ? SP_UNIT_CACHE : SP_UNIT_SOCKET;
}

bool sp_likwid_is_counter(const char *symbol)
{
    static const char *const families[] = {
        "PMC[0-9]*", "[CU]PMC*",   "FIXC[0-9]*", "?BOX*",     "??BOX*",       "DFC[0-9]*",
        "UMC[0-9]*", "MDEV[0-9]*", "M2M[0-9]*",  "PWR[0-9]*", "TM[AP][0-9]*", "VTG[0-9]*",
        "[AMP]PERF", "*PURR",      "IBAND*",     "IUTIL*",    "IRP[0-9]*",    NULL};
    return matches_any(symbol, families);
}

bool sp_likwid_is_programmable(const struct sp_group_event *event)
{
    static const char *const patterns[] = {"PMC*", "CPMC*", "DFC*", "[CM]BOX*[0-9]C[0-9]*", NULL};
    return matches_any(event->symbol, patterns);
}
