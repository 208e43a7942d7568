#include "runtime/journal/rank.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/journal/pool.h"

struct sp_rank *sp_rank_create(int rank)
{
    struct sp_rank *result = malloc(sizeof *result);
    struct sp_pool *pool = calloc(1, sizeof *pool);
    if (!result || !pool) {
        free(result);
        free(pool);
        return NULL;
    }
    *result = (struct sp_rank){.rank = rank,
                               .status = SP_RANK_MISSING,
                               .exit_status = -1,
                               .signal = -1,
                               .clock_error_ns = -1,
                               .cpu_time_ns = -1,
                               .peak_rss_bytes = -1,
                               .startup_ns = -1,
                               .main_cpu_ns = -1,
                               .cpu_wait_ns = -1,
                               .event_cost_ns = NAN,
                               .pool = pool};
    return result;
}

void sp_rank_destroy(struct sp_rank *rank)
{
    if (!rank)
        return;
    sp_pool_clear(rank->pool);
    free(rank->pool);
    free(rank);
}

const char *sp_property_find(const struct sp_property *properties, size_t count, const char *key)
{
    while (count-- > 0)
        if (strcmp(properties[count].key, key) == 0)
            return properties[count].value;
    return "";
}

const char *sp_rank_property(const struct sp_rank *rank, const char *key)
{
    return sp_property_find(rank->properties, rank->property_count, key);
}

void sp_rank_add_note(struct sp_rank *rank, const char *text)
{
    struct sp_pool *pool = rank->pool;
    for (size_t i = 0; i < rank->note_count; i++)
        if (strcmp(rank->notes[i], text) == 0)
            return;
    text = sp_pool_copy_text(pool, text);
    sp_pool_append(pool, &rank->notes, &rank->note_count, &text, sizeof text);
}

void sp_rank_add_damage(struct sp_rank *rank, const char *text)
{
    rank->damaged = true;
    sp_rank_add_note(rank, text);
}
