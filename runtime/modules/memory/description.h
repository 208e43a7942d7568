/* The tables of --memory. Its reader makes their rows, from the blocks of format.h. */
#ifndef SP_MEMORY_DESCRIPTION_H
#define SP_MEMORY_DESCRIPTION_H

#include "runtime/modules/description.h"

extern const struct sp_table_description sp_memory_sites, sp_memory_peaks, sp_memory_processes,
    sp_memory_timeline;

/* The columns that the summary picks out. */
enum { SP_MEMORY_SITE, SP_MEMORY_PROCESS, SP_MEMORY_AT_PEAK };
enum { SP_PROCESS_KEY, SP_PROCESS_HAS_ENDED, SP_PROCESS_PEAK, SP_PROCESS_UNFREED };

#endif
