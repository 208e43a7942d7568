#include "mpi/writer/summary/totals.h"

#include <string.h>

static size_t offset_of(const struct sp_totals *totals, uint32_t number)
{
    if (number == totals->keys.count)
        return totals->records.size;
    return ((const size_t *)totals->offsets.data)[number];
}

static struct sp_total *find(const struct sp_totals *totals, struct sp_total_key key)
{
    int32_t number = totals->failed ? -1 : sp_intern_find(&totals->keys, &key, sizeof key);
    return number < 0 ? NULL : (void *)(totals->records.data + offset_of(totals, (uint32_t)number));
}

const struct sp_total *sp_totals_find(const struct sp_totals *totals, int64_t kind, int64_t id)
{
    return find(totals, (struct sp_total_key){kind, id});
}

const struct sp_total *sp_totals_at(const struct sp_totals *totals, uint32_t number,
                                    struct sp_total_key *key)
{
    memcpy(key, sp_intern_key(&totals->keys, (int32_t)number, NULL), sizeof *key);
    return (const struct sp_total *)(totals->records.data + offset_of(totals, number));
}

struct sp_total *sp_totals_get(struct sp_totals *totals, int64_t kind, int64_t id, size_t sums)
{
    struct sp_total_key key = {kind, id};
    struct sp_total *total = find(totals, key);
    if (total || totals->failed)
        return total;
    sp_buffer_put(&totals->offsets, &totals->records.size, sizeof(size_t));
    total = sp_buffer_extend(&totals->records, sizeof *total + sums * sizeof *total->sums);
    totals->failed =
        !total || totals->offsets.failed || sp_intern_add(&totals->keys, &key, sizeof key) < 0;
    return totals->failed ? NULL : total;
}

void sp_total_add_time(struct sp_total *total, int rank, int64_t ns)
{
    if (total->ranks == 0)
        total->slowest = rank;
    if (total->ranks == 0 || total->last_rank != rank) {
        total->ranks++;
        total->last_rank = rank;
        total->last_rank_ns = 0;
    }
    total->total_ns += ns;
    total->last_rank_ns += ns;
    if (total->last_rank_ns > total->max_ns) {
        total->max_ns = total->last_rank_ns;
        total->slowest = rank;
    }
}

/* Every field of a message is a multiple of 8 bytes, so its totals can be read in place. */
static void merge(struct sp_totals *totals, const struct sp_buffer *message)
{
    for (const char *cursor = message->data; cursor < message->data + message->size;) {
        struct sp_total_key key;
        sp_take(&cursor, &key, sizeof key);
        size_t size = (size_t)sp_take_number(&cursor);
        const struct sp_total *later = (const struct sp_total *)cursor;
        size_t sums = (size - sizeof *later) / sizeof *later->sums;
        struct sp_total *total = sp_totals_get(totals, key.kind, key.id, sums);
        if (!total)
            return;
        if (later->max_ns > total->max_ns || total->ranks == 0)
            total->slowest = later->slowest;
        total->max_ns = later->max_ns > total->max_ns ? later->max_ns : total->max_ns;
        total->total_ns += later->total_ns;
        total->ranks += later->ranks;
        total->path = later->path;
        for (size_t i = 0; i < sums; i++)
            total->sums[i] += later->sums[i];
        cursor += size;
    }
}

static void pack(const struct sp_totals *totals, struct sp_buffer *message)
{
    for (uint32_t i = 0; i < totals->keys.count; i++) {
        struct sp_total_key key;
        const struct sp_total *total = sp_totals_at(totals, i, &key);
        size_t size = offset_of(totals, i + 1) - offset_of(totals, i);
        sp_buffer_put(message, &key, sizeof key);
        sp_buffer_put_number(message, (int64_t)size);
        sp_buffer_put(message, total, size);
    }
}

void sp_totals_reduce(struct sp_totals *totals, struct sp_team *team)
{
    int children[SP_TEAM_MAX_CHILDREN];
    int count = sp_team_children(team, children);
    struct sp_buffer message = {0};
    for (int i = 0; i < count; i++) {
        sp_team_receive(team, children[i], &message);
        if (!(totals->failed |= message.failed))
            merge(totals, &message);
        sp_buffer_clear(&message);
    }
    if (team->member == 0)
        return;
    if (!(message.failed = totals->failed))
        pack(totals, &message);
    sp_team_send(team, sp_team_parent(team), &message);
    sp_buffer_clear(&message);
}

void sp_totals_clear(struct sp_totals *totals)
{
    sp_intern_clear(&totals->keys);
    sp_buffer_clear(&totals->offsets);
    sp_buffer_clear(&totals->records);
    totals->failed = false;
}
