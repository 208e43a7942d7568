#include "mpi/writer/summary/outline.h"

#include <stdlib.h>
#include <string.h>

#include "mpi/writer/summary/path_totals.h"

struct node {
    int64_t weight; /* the longest time at or below it; -1 if nothing there was called */
    int depth;
};

static void weigh(struct node *nodes, const struct sp_index *index, const struct sp_totals *totals)
{
    const struct sp_path_key *paths = sp_index_rows(index, SP_TABLE_PATHS);
    int32_t count = (int32_t)sp_index_count(index, SP_TABLE_PATHS);
    for (int32_t i = 0; i < count; i++) {
        const struct sp_total *total = sp_totals_find(totals, SP_TOTAL_OF_PATH, i);
        nodes[i].depth = paths[i].parent < 0 ? 0 : nodes[paths[i].parent].depth + 1;
        nodes[i].weight = total ? total->max_ns : -1;
        if (total && total->sums[SP_PATH_OPEN_CALLS] > 0) /* where a rank died matters most */
            nodes[i].weight = INT64_MAX;
    }
    for (int32_t i = count - 1; i >= 0; i--)
        if (paths[i].parent >= 0 && nodes[i].weight > nodes[paths[i].parent].weight)
            nodes[paths[i].parent].weight = nodes[i].weight;
}

/* The heaviest paths, heaviest first. A parent weighs at least as much as its children and wins
 * ties, so it is always chosen, and before them. */
static int choose_heaviest(int32_t chosen[SP_OUTLINE_ROWS + 1], const struct node *nodes,
                           int32_t node_count)
{
    int count = 0;
    for (int32_t path = 0; path < node_count; path++) {
        if (nodes[path].weight < 0 || nodes[path].depth >= SP_OUTLINE_DEPTH)
            continue;
        int at = count;
        for (; at > 0 && nodes[chosen[at - 1]].weight < nodes[path].weight; at--)
            chosen[at] = chosen[at - 1];
        chosen[at] = path;
        count += count < SP_OUTLINE_ROWS;
    }
    return count;
}

/* Puts a row after all that its parent has so far. */
static void insert(struct sp_outline *outline, struct sp_outline_row row, int32_t parent)
{
    int at = 0;
    while (parent >= 0 && at < outline->count)
        if (outline->rows[at++].path == parent)
            break;
    while (at < outline->count && outline->rows[at].depth >= row.depth)
        at++;
    memmove(&outline->rows[at + 1], &outline->rows[at],
            (size_t)(outline->count++ - at) * sizeof row);
    outline->rows[at] = row;
}

int sp_outline_choose(struct sp_outline *outline, const struct sp_index *index,
                      const struct sp_totals *totals)
{
    const struct sp_path_key *paths = sp_index_rows(index, SP_TABLE_PATHS);
    const struct sp_region_info *regions = sp_index_rows(index, SP_TABLE_REGIONS);
    int32_t path_count = (int32_t)sp_index_count(index, SP_TABLE_PATHS);
    struct node *nodes = calloc((size_t)path_count + 1, sizeof *nodes);
    if (!nodes)
        return -1;
    weigh(nodes, index, totals);
    int32_t chosen[SP_OUTLINE_ROWS + 1];
    int count = choose_heaviest(chosen, nodes, path_count);
    *outline = (struct sp_outline){0};
    for (int32_t path = 0; path < path_count; path++)
        outline->left_out += sp_totals_find(totals, SP_TOTAL_OF_PATH, path) != NULL;
    for (int i = 0; i < count; i++) {
        int32_t path = chosen[i];
        struct sp_outline_row row = {path, nodes[path].depth, regions[paths[path].region].name};
        insert(outline, row, paths[path].parent);
        outline->left_out -= sp_totals_find(totals, SP_TOTAL_OF_PATH, path) != NULL;
    }
    free(nodes);
    return 0;
}
