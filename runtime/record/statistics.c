#include "runtime/record/statistics.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/record/clock.h"
#include "runtime/record/regions.h"

/* For each node of a lane so far, whether it is the region or lies inside it. */
struct lane_marks {
    bool *is_inside;
    size_t count;
};

struct sum {
    int region;
    size_t node_size;
    uint64_t calls, total, min, max; /* ticks */
};

static void add_node(struct sum *sum, const volatile struct sp_node *node, bool is_outermost)
{
    uint64_t calls = node->state / 2;
    if (calls == 0)
        return;
    sum->calls += calls;
    sum->total += is_outermost ? node->total : 0;
    sum->min = node->min < sum->min ? node->min : sum->min;
    sum->max = node->max > sum->max ? node->max : sum->max;
}

/* The journal is a file that others can damage, so its numbers are checked before use. */
static int add_block(struct sum *sum, struct lane_marks *lane, const struct sp_nodes_block *block)
{
    size_t capacity = block->capacity;
    if (block->first != lane->count || capacity == 0 ||
        capacity > (block->block.size - sizeof *block) / sum->node_size)
        return 0;
    bool *is_inside = reallocarray(lane->is_inside, lane->count + capacity, sizeof *is_inside);
    if (!is_inside)
        return -1;
    lane->is_inside = is_inside;
    for (size_t i = 0; i < capacity; i++) {
        const volatile struct sp_node *node = (const void *)(block->nodes + i * sum->node_size);
        size_t parent = (size_t)node->parent;
        bool is_nested = parent < lane->count && is_inside[parent];
        bool is_region = node->region == sum->region;
        is_inside[lane->count++] = is_nested || is_region;
        if (is_region)
            add_node(sum, node, !is_nested);
    }
    return 0;
}

static int add_lanes(struct sum *sum, const struct sp_recording *recording)
{
    struct lane_marks *lanes = calloc(recording->lane_count + 1, sizeof *lanes);
    if (!lanes)
        return -1;
    int result = 0;
    const struct sp_block *block = NULL;
    while (result == 0 && (block = sp_store_next_block(&recording->store, block))) {
        const struct sp_nodes_block *nodes = (const struct sp_nodes_block *)block;
        uint32_t lane = block->type == SP_BLOCK_NODES ? nodes->lane : UINT32_MAX;
        if (lane < recording->lane_count)
            result = add_block(sum, &lanes[lane], nodes);
    }
    for (uint32_t lane = 0; lane < recording->lane_count; lane++)
        free(lanes[lane].is_inside);
    free(lanes);
    return result;
}

static double ns_per_tick(const struct sp_clock_point *first)
{
    struct sp_clock_point now;
    sp_clock_mark(&now);
    if (now.ticks <= first->ticks)
        return 1;
    return (double)(now.monotonic_ns - first->monotonic_ns) / (double)(now.ticks - first->ticks);
}

int sp_statistics_read(struct sp_recording *recording, int region, sp_region_stats *stats)
{
    struct sum sum = {.region = region, .node_size = recording->node_size, .min = UINT64_MAX};
    pthread_mutex_lock(&recording->lock);
    int result = add_lanes(&sum, recording);
    pthread_mutex_unlock(&recording->lock);
    if (result < 0)
        return -1;
    double scale = sum.calls ? ns_per_tick(&recording->store.header->first) : 0;
    *stats = (sp_region_stats){.calls = (int64_t)sum.calls,
                               .total_ns = (int64_t)(scale * (double)sum.total),
                               .min_ns = (int64_t)(scale * (double)sum.min),
                               .max_ns = (int64_t)(scale * (double)sum.max)};
    return 0;
}

static int count_block(const struct sp_nodes_block *block, size_t node_size, uint64_t **calls,
                       size_t *length)
{
    size_t room = (block->block.size - sizeof *block) / node_size;
    for (size_t i = 0; i < block->capacity && i < room; i++) {
        const volatile struct sp_node *node = (const void *)(block->nodes + i * node_size);
        int region = node->region;
        if (!sp_regions_get(region))
            continue;
        if ((size_t)region >= *length) {
            size_t longer = 2 * (size_t)region;
            uint64_t *grown = reallocarray(*calls, longer, sizeof *grown);
            if (!grown)
                return -1;
            memset(grown + *length, 0, (longer - *length) * sizeof *grown);
            *calls = grown;
            *length = longer;
        }
        (*calls)[region] += node->state / 2;
    }
    return 0;
}

int sp_statistics_count_calls(struct sp_recording *recording, uint64_t **calls, size_t *length)
{
    int result = 0;
    const struct sp_block *block = NULL;
    pthread_mutex_lock(&recording->lock);
    while (result == 0 && (block = sp_store_next_block(&recording->store, block)))
        if (block->type == SP_BLOCK_NODES)
            result = count_block((const void *)block, recording->node_size, calls, length);
    pthread_mutex_unlock(&recording->lock);
    return result;
}
