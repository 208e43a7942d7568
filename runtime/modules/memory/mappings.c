#include "runtime/modules/memory/mappings.h"

#include <string.h>

#include "runtime/modules/memory/pages.h"

static size_t first_ending_after(const struct sp_mappings *mappings, uintptr_t address)
{
    size_t low = 0;
    for (size_t high = mappings->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (mappings->each[middle].end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static int reserve_one(struct sp_mappings *mappings)
{
    return sp_pages_reserve((void *)&mappings->each, &mappings->capacity, mappings->count + 1,
                            sizeof *mappings->each);
}

int sp_mappings_add(struct sp_mappings *mappings, struct sp_mapping mapping)
{
    if (reserve_one(mappings) < 0)
        return -1;
    size_t at = first_ending_after(mappings, mapping.start);
    memmove(&mappings->each[at + 1], &mappings->each[at], (mappings->count - at) * sizeof mapping);
    mappings->each[at] = mapping;
    mappings->count++;
    return 0;
}

/* Keeps a part of `whole`, and takes that part's share from `rest`. */
static void keep_part(struct sp_mappings *mappings, const struct sp_mapping *whole, uintptr_t start,
                      uintptr_t end, struct sp_holding *rest)
{
    struct sp_mapping part = {start, end, whole->holding};
    part.holding.bytes = (uint64_t)((unsigned __int128)part.holding.bytes * (end - start) /
                                    (whole->end - whole->start));
    part.holding.variance *= (float)(end - start) / (float)(whole->end - whole->start);
    if (sp_mappings_add(mappings, part) == 0) {
        rest->bytes -= part.holding.bytes;
        rest->variance -= part.holding.variance;
    }
}

bool sp_mappings_take(struct sp_mappings *mappings, uintptr_t start, uintptr_t end,
                      struct sp_holding *share)
{
    size_t at = first_ending_after(mappings, start);
    if (at == mappings->count || mappings->each[at].start >= end || start >= end)
        return false;
    struct sp_mapping whole = mappings->each[at];
    mappings->count--;
    memmove(&mappings->each[at], &mappings->each[at + 1], (mappings->count - at) * sizeof whole);
    *share = whole.holding;
    if (whole.start < start)
        keep_part(mappings, &whole, whole.start, start, share);
    if (end < whole.end)
        keep_part(mappings, &whole, end, whole.end, share);
    return true;
}

void sp_mappings_clear(struct sp_mappings *mappings)
{
    sp_pages_free(mappings->each, mappings->capacity * sizeof *mappings->each);
    *mappings = (struct sp_mappings){0};
}
