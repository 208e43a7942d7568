/* One run's anonymous mappings, which unlike blocks can be given back in part. Those that were not
 * sampled are here too, since mremap() does not tell what it moves. Uses no heap; not thread-safe.
 */
#ifndef SP_MEMORY_MAPPINGS_H
#define SP_MEMORY_MAPPINGS_H

#include "runtime/modules/memory/allocations.h"

struct sp_mapping {
    uintptr_t start, end;
    struct sp_holding holding;
};

/* All zeros is none. */
struct sp_mappings {
    struct sp_mapping *each; /* in the order of addresses */
    size_t count, capacity;
};

/* It must overlap no other. Fails for lack of memory. */
int sp_mappings_add(struct sp_mappings *mappings, struct sp_mapping mapping);

/* Removes one mapping's part in the range, and gives its share of the holding. Returns false if the
 * range has none left. */
bool sp_mappings_take(struct sp_mappings *mappings, uintptr_t start, uintptr_t end,
                      struct sp_holding *share);

void sp_mappings_clear(struct sp_mappings *mappings);

#endif
