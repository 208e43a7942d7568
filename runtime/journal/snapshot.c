#include "runtime/journal/snapshot.h"

#include <stdlib.h>
#include <string.h>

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

int sp_copy_texts(const char **texts, int count, const struct sp_block *block, const char *first,
                  struct sp_pool *kept)
{
    int found = 0;
    for (int i = 0; i < count; i++) {
        const char *end = memchr(first, '\0', (size_t)((const char *)block + block->size - first));
        texts[i] = end ? sp_pool_copy_text(kept, first) : "";
        first = end ? end + 1 : first;
        found += end != NULL;
    }
    return found;
}
