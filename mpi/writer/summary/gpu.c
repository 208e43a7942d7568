#include "mpi/writer/summary/gpu.h"

#include "mpi/writer/summary/format.h"
#include "mpi/writer/summary/reduce.h"
#include "mpi/writer/text.h"
#include "runtime/journal/tables.h"
#include "runtime/modules/gpu/description.h"

enum { SHOWN_REGIONS = 8 };

struct total {
    int64_t calls, total_ns;
    int64_t outermost_ns; /* of a region: without the inner calls of a recursion */
};

/* The buffer is an array by id, which grows as needed. */
static void add(struct sp_buffer *totals, size_t id, struct total more)
{
    size_t size = (id + 1) * sizeof more;
    if (size > totals->size)
        sp_buffer_extend(totals, size - totals->size);
    if (totals->failed || !totals->data)
        return;
    struct total *total = (struct total *)totals->data + id;
    total->calls += more.calls;
    total->total_ns += more.total_ns;
    total->outermost_ns += more.outermost_ns;
}

struct adding {
    struct sp_buffer *totals;
    const struct sp_numbered_rank *numbered;
};

static int add_row(const union sp_cell *cells, void *context)
{
    const struct adding *adding = context;
    union sp_cell place = cells[SP_GPU_STATS_PATH];
    if (place.path.node >= 0)
        add(adding->totals, (size_t)adding->numbered->lanes[place.path.lane].paths[place.path.node],
            (struct total){sp_sane_amount((uint64_t)cells[SP_GPU_STATS_CALLS].number),
                           sp_sane_amount((uint64_t)cells[SP_GPU_STATS_TOTAL].number), 0});
    return 0;
}

static void pack(const void *context, struct sp_buffer *message)
{
    const struct sp_buffer *totals = context;
    sp_buffer_put(message, sp_buffer_text(totals), totals->size);
}

static void merge(void *totals, const struct sp_buffer *message)
{
    for (size_t path = message->size / sizeof(struct total); path-- > 0;)
        add(totals, path, ((const struct total *)message->data)[path]);
}

void sp_gpu_totals_reduce(struct sp_buffer *totals, struct sp_team *team,
                          const struct sp_share *share)
{
    int id = sp_file_tables_find(share->tables, &sp_gpu_stats);
    if (id < 0 || share->total_rows[id] == 0)
        return;
    for (size_t i = 0; i < share->rank_count; i++)
        sp_table_visit(share->ranks[i].rank, &sp_gpu_stats, UINT64_MAX, add_row,
                       &(struct adding){totals, &share->ranks[i]}, &(struct sp_error){0});
    sp_reduce(team, totals, &totals->failed, pack, merge);
}

static void sum_by_region(struct sp_buffer *regions, const struct sp_index *index,
                          const struct sp_buffer *totals)
{
    const struct sp_path_key *paths = sp_index_rows(index, SP_TABLE_PATHS);
    for (size_t path = 0; path < totals->size / sizeof(struct total); path++) {
        struct total total = ((const struct total *)totals->data)[path];
        if (total.calls == 0)
            continue;
        int32_t caller = paths[path].parent;
        while (caller >= 0 && paths[caller].region != paths[path].region)
            caller = paths[caller].parent;
        total.outermost_ns = caller < 0 ? total.total_ns : 0;
        add(regions, (size_t)paths[path].region, total);
    }
}

static struct total *largest(const struct sp_buffer *regions)
{
    struct total *found = NULL;
    for (size_t i = 0; i < regions->size / sizeof *found; i++) {
        struct total *total = (struct total *)regions->data + i;
        if (total->calls > 0 && (!found || total->outermost_ns > found->outermost_ns))
            found = total;
    }
    return found;
}

static void print_regions(struct sp_buffer *out, const struct sp_index *index,
                          const struct sp_buffer *totals)
{
    static const char *const headings[] = {"region", "timed calls", "GPU total", "GPU per call"};
    const struct sp_region_info *names = sp_index_rows(index, SP_TABLE_REGIONS);
    struct sp_buffer regions = {0};
    struct sp_grid grid = {.columns = 4};
    sum_by_region(&regions, index, totals);
    for (int i = 0; i < grid.columns; i++)
        sp_grid_add(&grid, 0, headings[i]);
    struct total *total;
    for (int row = 0; row < SHOWN_REGIONS && (total = largest(&regions)); row++) {
        sp_grid_add(&grid, 0, names[total - (struct total *)regions.data].name);
        sp_grid_add(&grid, 0, sp_format_count(total->calls).text);
        sp_grid_add(&grid, 0, sp_format_time((double)total->outermost_ns).text);
        sp_grid_add(&grid, 0, sp_format_time((double)total->total_ns / (double)total->calls).text);
        total->calls = 0;
    }
    sp_buffer_print(out, "\n");
    sp_grid_finish(&grid, out);
    sp_buffer_clear(&regions);
}

/* A row of sp_gpu_devices in the index. */
struct device {
    alignas(8) int32_t rank, device;
    const char *name, *uuid;
    int64_t memory_bytes, readings;
    double utilization;
    int64_t peak_device_bytes, peak_process_bytes;
};

static void print_devices(struct sp_buffer *out, const struct device *devices, size_t count)
{
    const struct device *idlest = NULL;
    const struct device *fullest = devices;
    double sum = 0;
    int known = 0;
    for (const struct device *device = devices; device < devices + count; device++) {
        if (device->peak_device_bytes > fullest->peak_device_bytes)
            fullest = device;
        if (device->utilization < 0)
            continue;
        sum += device->utilization;
        known++;
        if (!idlest || device->utilization < idlest->utilization)
            idlest = device;
    }
    sp_buffer_print(out, "\n  GPU: ");
    sp_text_put_printable(out, fullest->name, 60);
    if (idlest)
        sp_buffer_print(out, ", busy %.0f %%", sum / known);
    if (idlest && known > 1)
        sp_buffer_print(out, " (least %.0f %%, rank %d)", idlest->utilization, idlest->rank);
    if (fullest->peak_device_bytes >= 0)
        sp_buffer_print(out, ", peak memory %s of %s",
                        sp_format_bytes(fullest->peak_device_bytes).text,
                        sp_format_bytes(fullest->memory_bytes).text);
    if (fullest->peak_device_bytes >= 0 && count > 1)
        sp_buffer_print(out, " (rank %d)", fullest->rank);
    sp_buffer_print(out, "\n");
}

void sp_summary_gpu(struct sp_buffer *out, const struct sp_index *index,
                    const struct sp_buffer *totals)
{
    int id = sp_file_tables_find(index->layouts, &sp_gpu_devices);
    if (id >= 0 && sp_index_count(index, id) > 0)
        print_devices(out, sp_index_rows(index, id), sp_index_count(index, id));
    if (totals->size > 0 && !totals->failed)
        print_regions(out, index, totals);
}
