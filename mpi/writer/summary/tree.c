#include "mpi/writer/summary/tree.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "counters/formula.h"
#include "mpi/writer/collect/counter_set.h"
#include "mpi/writer/summary/format.h"
#include "mpi/writer/summary/path_totals.h"
#include "mpi/writer/text.h"

/* The longest paths are shown, at most this many and this deep. The file has all. */
enum { MAX_ROWS = 40, MAX_DEPTH = 12 };

struct outline {
    /* Depth first, the longest-running sibling first. */
    struct outline_row {
        int32_t path;
        int depth;
        const char *name;
    } rows[MAX_ROWS];
    int count;
    int64_t left_out; /* paths with calls */
};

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
static int choose_heaviest(int32_t chosen[MAX_ROWS + 1], const struct node *nodes,
                           int32_t node_count)
{
    int count = 0;
    for (int32_t path = 0; path < node_count; path++) {
        if (nodes[path].weight < 0 || nodes[path].depth >= MAX_DEPTH)
            continue;
        int at = count;
        for (; at > 0 && nodes[chosen[at - 1]].weight < nodes[path].weight; at--)
            chosen[at] = chosen[at - 1];
        chosen[at] = path;
        count += count < MAX_ROWS;
    }
    return count;
}

/* Puts a row after all that its parent has so far. */
static void insert(struct outline *outline, struct outline_row row, int32_t parent)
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

/* Chooses the call paths that there is room for, and their order. Fails if memory runs out. */
static int choose_outline(struct outline *outline, const struct sp_index *index,
                          const struct sp_totals *totals)
{
    const struct sp_path_key *paths = sp_index_rows(index, SP_TABLE_PATHS);
    const struct sp_region_info *regions = sp_index_rows(index, SP_TABLE_REGIONS);
    int32_t path_count = (int32_t)sp_index_count(index, SP_TABLE_PATHS);
    struct node *nodes = calloc((size_t)path_count + 1, sizeof *nodes);
    if (!nodes)
        return -1;
    weigh(nodes, index, totals);
    int32_t chosen[MAX_ROWS + 1];
    int count = choose_heaviest(chosen, nodes, path_count);
    *outline = (struct outline){0};
    for (int32_t path = 0; path < path_count; path++)
        outline->left_out += sp_totals_find(totals, SP_TOTAL_OF_PATH, path) != NULL;
    for (int i = 0; i < count; i++) {
        int32_t path = chosen[i];
        struct outline_row row = {path, nodes[path].depth, regions[paths[path].region].name};
        insert(outline, row, paths[path].parent);
        outline->left_out -= sp_totals_find(totals, SP_TOTAL_OF_PATH, path) != NULL;
    }
    free(nodes);
    return 0;
}

enum { MAX_GROUPS = 8, MAX_METRICS = 6, TIME_COLUMNS = 5 };

/* A group is counted for whole ranks, for single threads, or both. The two are never added. */
enum scope { RANKS, THREADS, SCOPES };

struct group {
    struct sp_listed_set listed;
    int32_t sets[SCOPES]; /* the catalog's numbers, or -1 */
};

struct tree {
    const struct sp_totals *totals;
    struct outline outline;
    struct group groups[MAX_GROUPS];
    int group_count;
    double event_cost_ns;
    bool more_groups, shows_threads, shows_distortion, shows_tasks;
};

static bool same_group(const struct sp_counter_set *a, const struct sp_counter_set *b)
{
    if (strcmp(a->group, b->group) != 0 || strcmp(a->backend, b->backend) != 0 ||
        a->counter_count != b->counter_count)
        return false;
    for (size_t i = 0; i < a->counter_count; i++)
        if (strcmp(a->counters[i].name, b->counters[i].name) != 0)
            return false;
    return true;
}

/* Returns whether the tree took `listed` over. */
static bool add_set(struct tree *tree, const struct sp_listed_set *listed, int32_t number)
{
    enum scope scope = listed->whole_rank ? RANKS : THREADS;
    for (int i = 0; i < tree->group_count; i++) {
        struct group *group = &tree->groups[i];
        if (group->sets[scope] < 0 && same_group(&group->listed.set, &listed->set)) {
            group->sets[scope] = number;
            return false;
        }
    }
    if (tree->group_count == MAX_GROUPS) {
        tree->more_groups = true;
        return false;
    }
    struct group *group = &tree->groups[tree->group_count++];
    *group = (struct group){*listed, {-1, -1}};
    group->sets[scope] = number;
    return true;
}

static void find_groups(struct tree *tree, const struct sp_catalog *catalog)
{
    for (int32_t number = 0; number < (int32_t)catalog->names[SP_NAME_SET].count; number++) {
        struct sp_listed_set listed;
        if (sp_counter_set_get(catalog, number, &listed) < 0 ||
            listed.set.counter_count > SP_MAX_COUNTERS || !add_set(tree, &listed, number))
            sp_listed_set_clear(&listed);
    }
}

/* A group without main metrics, such as a list of events, shows its counts. */
static int column_count(const struct group *group)
{
    if (!group)
        return 0;
    const struct sp_counter_set *set = &group->listed.set;
    size_t count = set->metric_count ? set->metric_count : set->counter_count;
    return count < MAX_METRICS ? (int)count : MAX_METRICS;
}

/* A name such as "DP [MFLOP/s]" takes two lines, which keeps its column narrow. */
static void add_metric_heading(struct sp_grid *grid, const struct sp_counter_set *set, int column,
                               bool is_upper)
{
    const char *name = set->metric_count ? set->metrics[column].name : set->counters[column].name;
    const char *unit = strstr(name, " [");
    const char *split = unit ? unit : strrchr(name, ' ');
    char upper[256];
    snprintf(upper, sizeof upper, "%.*s", split ? (int)(split - name) : 0, name);
    const char *lower = split ? split + 1 : name;
    sp_grid_add(grid, 0, is_upper ? upper : lower);
}

static void add_headings(struct sp_grid *grid, bool with_times, const struct group *group)
{
    static const char *const headings[2][1 + TIME_COLUMNS] = {
        {"", "", "", "mean", "max", "slowest"},
        {"region", "calls", "ranks", "time", "time", "rank"},
    };
    for (int line = 0; line < 2; line++) {
        for (int column = 0; column <= (with_times ? TIME_COLUMNS : 0); column++)
            sp_grid_add(grid, 0, headings[line][column]);
        for (int column = 0; column < column_count(group); column++)
            add_metric_heading(grid, &group->listed.set, column, line == 0);
        sp_grid_add(grid, 0, "");
    }
}

static void add_times(struct sp_grid *grid, const struct sp_total *total)
{
    sp_grid_add(grid, 0, total ? sp_format_count((int64_t)total->sums[SP_PATH_CALLS]).text : "-");
    sp_grid_add(grid, 0, total ? sp_format_count((int64_t)total->sums[SP_PATH_RANKS]).text : "-");
    if (!total || total->ranks == 0) {
        for (int column = 2; column < TIME_COLUMNS; column++)
            sp_grid_add(grid, 0, "-");
        return;
    }
    sp_grid_add(grid, 0, sp_format_time((double)total->total_ns / total->ranks).text);
    sp_grid_add(grid, 0, sp_format_time((double)total->max_ns).text);
    sp_grid_add(grid, 0, sp_format_rank(total->slowest).text);
}

/* The counts also cover a part of their own reading, which the region's time does not. */
static bool is_too_short(const struct tree *tree, const struct sp_total *total)
{
    return total &&
           total->sums[SP_PATH_CALLS_NS] < 4 * tree->event_cost_ns * total->sums[SP_PATH_CALLS];
}

/* Returns the scope of the values, or SCOPES if there are none. */
static enum scope add_metrics(struct sp_grid *grid, const struct tree *tree,
                              const struct group *group, int32_t path)
{
    const struct sp_counter_set *set = &group->listed.set;
    enum scope scope = RANKS;
    const struct sp_total *total = NULL;
    while (scope < SCOPES && (group->sets[scope] < 0 ||
                              !(total = sp_totals_find(tree->totals, group->sets[scope], path))))
        scope++;
    if (!total) {
        for (int column = 0; column < column_count(group); column++)
            sp_grid_add(grid, 0, "-");
        return SCOPES;
    }
    double counts[SP_MAX_COUNTERS];
    sp_path_totals_counts(total, set, counts);
    double summed = (double)total->total_ns / 1e9;
    if (is_too_short(tree, sp_totals_find(tree->totals, SP_TOTAL_OF_PATH, path)))
        summed = NAN; /* or a CPU would be busy for longer than the call lasted */
    for (int column = 0; column < column_count(group); column++) {
        struct sp_error ignored;
        double value = NAN;
        if (set->metric_count == 0)
            value = counts[column];
        else if (sp_formula_evaluate_sums(set->metrics[column].formula, set, counts,
                                          (double)total->max_ns / 1e9, summed, &value,
                                          &ignored) < 0)
            value = NAN;
        sp_grid_add(grid, 0, sp_format_value(value).text);
    }
    return scope;
}

static void add_remark(struct sp_grid *grid, struct tree *tree, const struct sp_total *total,
                       enum scope scope, bool with_times)
{
    bool is_distorted = scope < SCOPES && is_too_short(tree, total);
    bool is_in_tasks = with_times && total && total->sums[SP_PATH_TASK_LANES] > 0;
    char remark[64];
    int length = snprintf(remark, sizeof remark, "%s%s%s", is_in_tasks ? "+" : "",
                          scope == THREADS ? "*" : "", is_distorted ? "~" : "");
    if (with_times && total && total->sums[SP_PATH_OPEN_CALLS] > 0)
        snprintf(remark + length, sizeof remark - (size_t)length, "%s%s open", length ? " " : "",
                 sp_format_count((int64_t)total->sums[SP_PATH_OPEN_CALLS]).text);
    tree->shows_threads |= scope == THREADS;
    tree->shows_tasks |= is_in_tasks;
    tree->shows_distortion |= is_distorted;
    sp_grid_add(grid, 0, remark);
}

/* `group` may be NULL. The last column holds remarks on the row. */
static void print_table(struct sp_buffer *out, struct tree *tree, bool with_times,
                        const struct group *group)
{
    struct sp_grid grid = {.columns = 2 + (with_times ? TIME_COLUMNS : 0) + column_count(group)};
    add_headings(&grid, with_times, group);
    for (int i = 0; i < tree->outline.count; i++) {
        const struct outline_row *row = &tree->outline.rows[i];
        const struct sp_total *total = sp_totals_find(tree->totals, SP_TOTAL_OF_PATH, row->path);
        sp_grid_add(&grid, 2 * row->depth, row->name);
        if (with_times)
            add_times(&grid, total);
        enum scope scope = group ? add_metrics(&grid, tree, group, row->path) : SCOPES;
        add_remark(&grid, tree, total, scope, with_times);
    }
    sp_grid_finish(&grid, out);
}

static void print_group_title(struct sp_buffer *out, const struct group *group)
{
    sp_buffer_print(out, "  Group ");
    sp_text_put_printable(out, group->listed.set.group, 60);
    sp_buffer_print(out, " (");
    sp_text_put_printable(out, group->listed.set.backend, 20);
    sp_buffer_print(out, "), from counts summed over the ranks that measured it");
}

static void print_tables(struct sp_buffer *out, struct tree *tree)
{
    const struct group *only_group = tree->group_count == 1 ? &tree->groups[0] : NULL;
    print_table(out, tree, true, only_group);
    int64_t left_out = tree->outline.left_out;
    if (left_out > 0)
        sp_buffer_print(out, "  ... and %s shorter or deeper call path%s\n",
                        sp_format_count(left_out).text, sp_plural(left_out));
    for (int i = 0; i < tree->group_count; i++) {
        sp_buffer_print(out, "\n");
        print_group_title(out, &tree->groups[i]);
        sp_buffer_print(out, only_group ? "\n" : ":\n");
        if (!only_group)
            print_table(out, tree, false, &tree->groups[i]);
    }
    if (tree->more_groups)
        sp_buffer_print(out, "  ... and more groups\n");
    if (tree->shows_tasks)
        sp_buffer_print(out, "  + summed over tasks, which overlap and include their awaits\n");
    if (tree->shows_threads)
        sp_buffer_print(out, "  * counts only the threads that ran the region\n");
    if (tree->shows_distortion)
        sp_buffer_print(out, "  ~ calls so short that reading the counters distorts the metrics\n");
}

void sp_summary_tree(struct sp_buffer *out, const struct sp_index *index,
                     const struct sp_catalog *catalog, const struct sp_totals *totals)
{
    struct tree tree = {.totals = totals, .event_cost_ns = sp_index_event_cost_ns(index)};
    if (totals->failed || choose_outline(&tree.outline, index, totals) < 0) {
        sp_buffer_print(out, "  There was not enough memory to show the call tree.\n");
        return;
    }
    if (tree.outline.count == 0) {
        sp_buffer_print(out, "  No region was recorded.\n");
        return;
    }
    find_groups(&tree, catalog);
    print_tables(out, &tree);
    for (int i = 0; i < tree.group_count; i++)
        sp_listed_set_clear(&tree.groups[i].listed);
}
