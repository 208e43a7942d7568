/* The resident set size over time. Signal-safe; the caller serialises the calls. */
#ifndef SP_MEMORY_RESIDENT_H
#define SP_MEMORY_RESIDENT_H

#include "runtime/modules/memory/format.h"
#include "runtime/stacks/proc_file.h"

struct sp_resident_series {
    struct sp_proc_file source;
    int64_t start_ns, span_ns, latest_ns;
    uint64_t mapped; /* bytes of address space, at the latest reading */
    uint64_t shrunk; /* the sum of its drops from one reading to the next */
};

struct sp_resident_series sp_resident_begin(int64_t now_ns);

/* Takes a reading into the block. */
void sp_resident_note(struct sp_resident_series *series, struct sp_memory_block *block,
                      int64_t now_ns);

void sp_resident_end(struct sp_resident_series *series);

#endif
