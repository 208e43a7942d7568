#include "mpi/writer/summary/spread.h"

#include <stdlib.h>
#include <string.h>

#include "mpi/writer/summary/format.h"
#include "mpi/writer/summary/path_totals.h"
#include "mpi/writer/text.h"
#include "runtime/journal/category.h"

/* The time of the SP_TOTAL_OF_RUN is that outside all regions. These are its sums, which like that
 * time are of main threads after start-up. */
enum { RECORDED_NS, MPI_NS, MPI_PATHS, RUN_SUMS };

struct main_thread {
    int64_t regions_ns, mpi_ns, mpi_paths;
};

static bool is_named(const struct sp_path *path, const char *name)
{
    return strcmp(path->region->name, name) == 0;
}

/* Returns each path's time less that of its children, to be freed; or NULL. An await is own time of
 * the region around it. */
static int64_t *own_times(const struct sp_rank_lane *lane, const struct sp_rank *rank)
{
    int64_t *own = calloc(lane->path_count + 1, sizeof *own);
    for (size_t i = 0; own && i < lane->path_count; i++) {
        const struct sp_path *path = &lane->paths[i];
        own[i] = is_named(path, SP_AWAIT_REGION) ? 0 : sp_path_time_ns(path, rank);
        if (path->parent >= 0 && own[path->parent] > 0)
            own[path->parent] -= own[i] < own[path->parent] ? own[i] : own[path->parent];
    }
    return own;
}

static void add_region(struct sp_totals *totals, const char *name, int32_t path, int rank,
                       int64_t own_ns)
{
    int64_t id = (int64_t)sp_hash(name, strlen(name));
    struct sp_total *total = sp_totals_get(totals, SP_TOTAL_OF_REGION, id, 0);
    if (!total)
        return;
    total->path = path;
    sp_total_add_time(total, rank, own_ns);
}

static void add_lane(struct sp_totals *totals, const struct sp_numbered_lane *lane,
                     const struct sp_rank *rank, struct main_thread *thread)
{
    const struct sp_rank_lane *source = lane->source;
    bool is_main = source->kind == SP_LANE_MAIN;
    int64_t *own = own_times(source, rank);
    totals->failed |= !own;
    for (size_t i = 0; own && i < source->path_count; i++) {
        const struct sp_path *path = &source->paths[i];
        const struct sp_region_info *region = path->region;
        if ((path->calls == 0 && sp_path_time_ns(path, rank) == 0) ||
            is_named(path, SP_ROOT_REGION) || is_named(path, SP_AWAIT_REGION))
            continue;
        if (!sp_category_is_waiting(region->category))
            add_region(totals, region->name, lane->paths[i], rank->rank, own[i]);
        thread->regions_ns += is_main ? own[i] : 0;
        if (sp_category_is_waiting(sp_category_from_tags(region->name, region->tags))) {
            thread->mpi_ns += is_main || source->is_on_main_thread ? own[i] : 0;
            thread->mpi_paths++;
        }
    }
    free(own);
}

void sp_spread_add(struct sp_totals *totals, const struct sp_numbered_rank *numbered)
{
    const struct sp_rank *rank = numbered->rank;
    struct main_thread thread = {0};
    for (size_t i = 0; i < rank->lane_count; i++)
        add_lane(totals, &numbered->lanes[i], rank, &thread);
    int64_t startup_ns = rank->startup_ns > 0 ? rank->startup_ns : 0;
    int64_t recorded_ns = rank->end_ns - rank->start_ns - startup_ns - rank->off_ns;
    struct sp_total *run = sp_totals_get(totals, SP_TOTAL_OF_RUN, 0, RUN_SUMS);
    if (!run || rank->status == SP_RANK_MISSING || recorded_ns <= 0)
        return;
    run->sums[RECORDED_NS] += (double)recorded_ns;
    run->sums[MPI_NS] += (double)thread.mpi_ns;
    run->sums[MPI_PATHS] += (double)thread.mpi_paths;
    sp_total_add_time(run, rank->rank,
                      recorded_ns > thread.regions_ns ? recorded_ns - thread.regions_ns : 0);
}

/* By how much the slowest rank exceeds the mean of the ranks that have a time. */
static double spread_of(const struct sp_total *total)
{
    return total->ranks > 1 ? (double)total->max_ns - (double)total->total_ns / total->ranks : 0;
}

static void print_widest(struct sp_buffer *out, const struct sp_index *index,
                         const struct sp_totals *totals, const struct sp_total *outside)
{
    const struct sp_path_key *paths = sp_index_rows(index, SP_TABLE_PATHS);
    const struct sp_region_info *regions = sp_index_rows(index, SP_TABLE_REGIONS);
    const struct sp_total *widest = outside;
    for (uint32_t i = 0; i < totals->keys.count; i++) {
        struct sp_total_key key;
        const struct sp_total *total = sp_totals_at(totals, i, &key);
        if (key.kind == SP_TOTAL_OF_REGION && spread_of(total) > spread_of(widest))
            widest = total;
    }
    if (spread_of(widest) <= 0)
        return;
    sp_buffer_print(out, "  Widest spread: rank %d spends %s ", widest->slowest,
                    sp_format_time((double)widest->max_ns).text);
    if (widest == outside) {
        sp_buffer_print(out, "outside any region");
    } else {
        sp_buffer_print(out, "in ");
        sp_text_put_printable(out, regions[paths[widest->path].region].name, 60);
        sp_buffer_print(out, " itself");
    }
    sp_buffer_print(out, "; the mean is %s.\n",
                    sp_format_time((double)widest->total_ns / widest->ranks).text);
}

void sp_summary_spread(struct sp_buffer *out, const struct sp_index *index,
                       const struct sp_totals *totals)
{
    const struct sp_total *run = sp_totals_find(totals, SP_TOTAL_OF_RUN, 0);
    if (!run)
        return;
    if (run->sums[MPI_PATHS] > 0 && !sp_index_has_unfinished(index))
        sp_buffer_print(out, "  MPI calls take %.0f%% of the time after start-up.\n",
                        100 * run->sums[MPI_NS] / run->sums[RECORDED_NS]);
    print_widest(out, index, totals, run);
}
