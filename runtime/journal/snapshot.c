#include "runtime/journal/snapshot.h"

#include <stdlib.h>

const struct sp_region_info *sp_snapshot_region(const struct sp_snapshot *snapshot, int32_t id)
{
    int32_t number = sp_intern_find(&snapshot->region_ids, &id, sizeof id);
    return number >= 0 && (size_t)number < snapshot->region_count ? &snapshot->regions[number]
                                                                  : NULL;
}

void sp_snapshot_clear(struct sp_snapshot *snapshot)
{
    sp_intern_clear(&snapshot->region_ids);
    sp_pool_clear(&snapshot->scratch);
    free(snapshot->bytes);
}
