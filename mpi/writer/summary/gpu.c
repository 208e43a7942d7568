#include "mpi/writer/summary/gpu.h"

#include <string.h>

#include "mpi/writer/summary/format.h"
#include "mpi/writer/text.h"
#include "runtime/journal/tables.h"
#include "runtime/modules/gpu/description.h"

enum { SHOWN_REGIONS = 8 };

/* The sums of an SP_TOTAL_OF_DEVICE. Its time leaves out the inner calls of a recursion. */
enum { CALLS, CALLS_NS, SUMS };

struct adding {
    struct sp_totals *totals;
    const struct sp_numbered_rank *numbered;
};

static int add_row(const union sp_cell *cells, void *context)
{
    const struct adding *adding = context;
    union sp_cell place = cells[SP_GPU_STATS_PATH];
    if (place.path.node < 0)
        return 0;
    const struct sp_numbered_lane *lane = &adding->numbered->lanes[place.path.lane];
    const struct sp_path *paths = lane->source->paths;
    const char *name = paths[place.path.node].region->name;
    int32_t caller = paths[place.path.node].parent;
    while (caller >= 0 && strcmp(paths[caller].region->name, name) != 0)
        caller = paths[caller].parent;
    int64_t ns = sp_sane_amount((uint64_t)cells[SP_GPU_STATS_TOTAL].number);
    struct sp_total *total = sp_totals_get(adding->totals, SP_TOTAL_OF_DEVICE,
                                           (int64_t)sp_hash(name, strlen(name)), SUMS);
    if (!total)
        return -1;
    total->path = lane->paths[place.path.node];
    total->total_ns += caller < 0 ? ns : 0;
    total->sums[CALLS] += (double)sp_sane_amount((uint64_t)cells[SP_GPU_STATS_CALLS].number);
    total->sums[CALLS_NS] += (double)ns;
    return 0;
}

void sp_gpu_totals_add(struct sp_totals *totals, const struct sp_numbered_rank *numbered)
{
    sp_table_visit(numbered->rank, &sp_gpu_stats, UINT64_MAX, add_row,
                   &(struct adding){totals, numbered}, &(struct sp_error){0});
}

static bool comes_before(const struct sp_total *one, const struct sp_total *other)
{
    return one->total_ns != other->total_ns ? one->total_ns > other->total_ns : one < other;
}

/* Steps through the regions, the longest first: NULL gives the first, and follows the last. */
static const struct sp_total *next_region(const struct sp_totals *totals,
                                          const struct sp_total *previous)
{
    const struct sp_total *next = NULL;
    for (uint32_t i = 0; !totals->failed && i < totals->keys.count; i++) {
        struct sp_total_key key;
        const struct sp_total *total = sp_totals_at(totals, i, &key);
        if (key.kind == SP_TOTAL_OF_DEVICE && (!previous || comes_before(previous, total)) &&
            (!next || comes_before(total, next)))
            next = total;
    }
    return next;
}

static void print_regions(struct sp_buffer *out, const struct sp_index *index,
                          const struct sp_totals *totals)
{
    static const char *const headings[] = {"region", "timed calls", "GPU total", "GPU per call"};
    const struct sp_path_key *paths = sp_index_rows(index, SP_TABLE_PATHS);
    const struct sp_region_info *regions = sp_index_rows(index, SP_TABLE_REGIONS);
    struct sp_grid grid = {.columns = 4};
    for (int i = 0; i < grid.columns; i++)
        sp_grid_add(&grid, 0, headings[i]);
    const struct sp_total *total = NULL;
    for (int row = 0; row < SHOWN_REGIONS && (total = next_region(totals, total)); row++) {
        sp_grid_add(&grid, 0, regions[paths[total->path].region].name);
        sp_grid_add(&grid, 0, sp_format_count((int64_t)total->sums[CALLS]).text);
        sp_grid_add(&grid, 0, sp_format_time((double)total->total_ns).text);
        sp_grid_add(&grid, 0, sp_format_time(total->sums[CALLS_NS] / total->sums[CALLS]).text);
    }
    sp_buffer_print(out, "\n");
    sp_grid_finish(&grid, out);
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
                    const struct sp_totals *totals)
{
    int id = sp_file_tables_find(index->layouts, &sp_gpu_devices);
    if (id >= 0 && sp_index_count(index, id) > 0)
        print_devices(out, sp_index_rows(index, id), sp_index_count(index, id));
    if (next_region(totals, NULL))
        print_regions(out, index, totals);
}
