#include "mpi/writer/collect/memory_rows.h"

#include <stdlib.h>
#include <string.h>

#include "mpi/writer/collect/rows.h"
#include "runtime/journal/memory.h"

/* Less than this is taken for the profiler's own. */
enum { NOTABLE_LOSS = 1 << 20 };

/* A child process may have its parent's memory from the start. The share is rounded, so that ranks
 * have the same note. */
static void note_unexplained(struct sp_rank *rank, const struct sp_process_memory *process)
{
    enum { LEAST_BYTES = 64 << 20, LEAST_TENTHS = 3 };
    int64_t resident = 0;
    int64_t unexplained = 0;
    for (size_t i = 0; i < process->point_count; i++) {
        int64_t bytes = (int64_t)process->points[i].resident;
        resident = bytes > resident ? bytes : resident;
        bytes -= (int64_t)process->points[i].live;
        unexplained = bytes > unexplained ? bytes : unexplained;
    }
    int64_t inherited = process->is_rank || !resident ? 0 : (int64_t)process->points[0].resident;
    if (!resident || unexplained - inherited < LEAST_BYTES)
        return;
    int tenths = (int)(10 * (unexplained - 1) / resident);
    struct sp_error note;
    sp_fail(&note,
            "resident memory of at least %d0%% of the peak RSS is unexplained by the allocations "
            "that were seen: static data, libraries, mapped files, what the allocator keeps after "
            "a free, or an allocator that --memory cannot see",
            tenths);
    if (tenths >= LEAST_TENTHS)
        sp_rank_add_note(rank, note.text);
}

int sp_name_memory_peaks(struct sp_numbered_rank *numbered, struct sp_catalog *catalog)
{
    struct sp_rank *rank = numbered->rank;
    size_t count = 0;
    for (size_t i = 0; i < rank->memory_count; i++)
        count += rank->memory[i].peak_count;
    if (!(numbered->memory_peaks = calloc(count + 1, sizeof *numbered->memory_peaks)))
        return -1;
    for (size_t i = 0; i < rank->memory_count; i++) {
        const struct sp_process_memory *p = &rank->memory[i];
        if (p->lost >= NOTABLE_LOSS)
            sp_rank_add_note(rank, "some allocations are missing, since the journal was busy or "
                                   "memory had run out");
        note_unexplained(rank, p);
        for (size_t k = 0; k < p->peak_count; k++) {
            const struct sp_memory_peak *peak = &p->peaks[k];
            const char *name = peak->region ? peak->region->name : NULL;
            numbered->memory_peaks[numbered->memory_peak_count++] = (struct sp_memory_peak_row){
                rank->rank, name ? -1 : numbered->claiming_frames[peak->stack],
                name ? sp_catalog_add(catalog, SP_NAME_REGION, name, strlen(name)) : -1, p->key,
                peak->bytes};
        }
    }
    return 0;
}

void sp_renumber_memory_peaks(struct sp_numbered_rank *numbered,
                              const struct sp_renumbering *to_team)
{
    for (size_t i = 0; i < numbered->memory_peak_count; i++) {
        struct sp_memory_peak_row *row = &numbered->memory_peaks[i];
        row->frame = sp_renumber(to_team, SP_NAME_FRAME, row->frame);
        row->region = sp_renumber(to_team, SP_NAME_REGION, row->region);
    }
}

static int put_use(const struct sp_numbered_rank *numbered, int64_t process,
                   const struct sp_memory_use *use, struct sp_sink *sink)
{
    const struct sp_numbered_site *site = &numbered->sites[use->site];
    struct sp_memory_row row = {.rank = numbered->rank->rank,
                                .lane = site->lane,
                                .path = site->path,
                                .stack = site->stack,
                                .process = process,
                                .allocated_bytes = use->allocated,
                                .allocations = use->allocations,
                                .peak_bytes = use->peak,
                                .at_peak_bytes = use->at_peak,
                                .unfreed_bytes = use->unfreed,
                                .unfreed_error_bytes = use->unfreed_error,
                                .growth_steps = use->growth_steps,
                                .growth_start_ns = use->growth_start_ns - numbered->origin_ns,
                                .growth_end_ns = use->growth_end_ns - numbered->origin_ns};
    return sp_put_row(sink, &row, sizeof row);
}

int sp_produce_memory(const struct sp_numbered_rank *numbered, struct sp_sink *sink,
                      struct sp_error *error)
{
    (void)error;
    for (size_t i = 0; i < numbered->rank->memory_count; i++) {
        const struct sp_process_memory *process = &numbered->rank->memory[i];
        for (size_t at = 0; at < process->use_count; at++)
            if (put_use(numbered, process->key, &process->uses[at], sink) < 0)
                return -1;
    }
    return 0;
}

int sp_produce_memory_peaks(const struct sp_numbered_rank *numbered, struct sp_sink *sink,
                            struct sp_error *error)
{
    (void)error;
    for (size_t i = 0; i < numbered->memory_peak_count; i++)
        if (sp_put_row(sink, &numbered->memory_peaks[i], sizeof *numbered->memory_peaks) < 0)
            return -1;
    return 0;
}

int sp_produce_memory_processes(const struct sp_numbered_rank *numbered, struct sp_sink *sink,
                                struct sp_error *error)
{
    (void)error;
    for (size_t i = 0; i < numbered->rank->memory_count; i++) {
        const struct sp_process_memory *process = &numbered->rank->memory[i];
        struct sp_memory_process_row row = {
            .rank = numbered->rank->rank,
            .pid = process->pid,
            .is_rank = process->is_rank,
            .has_ended = process->has_ended,
            .process = process->key,
            .peak_bytes = process->peak,
            .at_ns = process->peak_ns - numbered->origin_ns,
            .unfreed_bytes = process->unfreed,
            .interval_bytes = process->longest_interval ? process->longest_interval : -1};
        if (sp_put_row(sink, &row, sizeof row) < 0)
            return -1;
    }
    return 0;
}

int sp_produce_memory_timeline(const struct sp_numbered_rank *numbered, struct sp_sink *sink,
                               struct sp_error *error)
{
    (void)error;
    for (size_t i = 0; i < numbered->rank->memory_count; i++) {
        const struct sp_process_memory *process = &numbered->rank->memory[i];
        for (size_t at = 0; at < process->point_count; at++) {
            const struct sp_resident_point *point = &process->points[at];
            struct sp_memory_point_row row = {numbered->rank->rank, process->key,
                                              point->time_ns - numbered->origin_ns,
                                              (int64_t)point->resident, (int64_t)point->live};
            if (sp_put_row(sink, &row, sizeof row) < 0)
                return -1;
        }
    }
    return 0;
}
