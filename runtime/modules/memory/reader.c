/* Turns the accounts of --memory into rows. */
#include "runtime/modules/reader.h"

#include <math.h>

#include "runtime/modules/memory/description.h"
#include "runtime/modules/memory/format.h"

/* Less than this is taken for the profiler's own. */
enum { NOTABLE_LOSS = 1 << 20 };

static union sp_cell amount(uint64_t number)
{
    return (union sp_cell){sp_sane_amount(number)};
}

static union sp_cell rounded(double number)
{
    return (union sp_cell){number > 0 && number < 0x1p56 ? (int64_t)(number + 0.5) : 0};
}

static union sp_cell instant(const struct sp_table_reading *reading, int64_t monotonic_ns)
{
    int64_t first = reading->snapshot->header.first.monotonic_ns;
    bool is_sound = monotonic_ns >= first && monotonic_ns - first < INT64_C(1) << 56;
    return (union sp_cell){
        sp_alignment_apply(reading->role->alignment, is_sound ? monotonic_ns : first)};
}

/* Tells the process from the rank's others, also across checkpoints. */
static union sp_cell process_of(const struct sp_table_reading *reading)
{
    return (union sp_cell){reading->snapshot->header.ready.monotonic_ns};
}

/* Returns whether it is a site's. */
static bool add_account(struct sp_table_reading *reading, const struct sp_memory_block *totals,
                        const struct sp_account *it)
{
    const struct sp_snapshot *snapshot = reading->snapshot;
    size_t site = snapshot->first_site + (uint32_t)it->number;
    size_t frame = snapshot->first_frame + (uint32_t)it->number;
    const struct sp_region_info *region =
        it->kind == SP_ACCOUNT_OF_REGION ? sp_snapshot_region(snapshot, it->number) : NULL;
    if (region || (it->kind == SP_ACCOUNT_OF_FRAME && frame < reading->rank->stack_frame_count))
        sp_tables_add_row(reading, &sp_memory_peaks,
                          (union sp_cell[]){{region ? -1 : (int64_t)frame},
                                            {.string = region ? region->name : NULL},
                                            process_of(reading),
                                            amount(it->peak)});
    if (it->kind != SP_ACCOUNT_OF_SITE || site >= reading->rank->site_count)
        return false;
    union sp_cell row[] = {{(int64_t)site},
                           process_of(reading),
                           amount(it->peak_serial == totals->peak_serial ? it->at_peak : it->live),
                           amount(it->allocated),
                           rounded(it->allocations),
                           amount(it->peak > it->live ? it->peak : it->live),
                           amount(it->live),
                           rounded(it->variance > 0 ? sqrt(it->variance) : 0),
                           amount(it->growth_steps),
                           instant(reading, it->first_growth_ns),
                           instant(reading, it->last_growth_ns)};
    sp_tables_add_row(reading, &sp_memory_sites, row);
    return true;
}

/* Returns whether any is a site's. */
static bool add_accounts(struct sp_table_reading *reading, const struct sp_memory_block *totals)
{
    bool has_sites = false;
    for (size_t i = 0; i < reading->snapshot->other_block_count; i++) {
        const struct sp_accounts_block *block = (const void *)reading->snapshot->other_blocks[i];
        size_t count = (block->block.size - sizeof *block) / sizeof *block->accounts;
        for (size_t at = 0; block->block.type == SP_BLOCK_ACCOUNTS && at < count; at++)
            has_sites |= add_account(reading, totals, &block->accounts[at]);
    }
    return has_sites;
}

/* The share is rounded, so that ranks have the same note. */
static void note_unexplained(struct sp_rank *rank, int64_t unexplained, int64_t resident)
{
    enum { LEAST_TENTHS = 3 };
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

/* Returns the instant of the last point, or 0. They become rows only if they are `wanted`. */
static int64_t read_points(struct sp_table_reading *reading, const struct sp_memory_block *totals,
                           bool wanted)
{
    enum { LEAST_BYTES = 64 << 20 };
    int64_t last_ns = 0;
    int64_t resident = 0;
    int64_t unexplained = 0;
    int64_t inherited = 0; /* a child may have its parent's memory from the start */
    for (int i = 0; i <= SP_RESIDENT_POINTS; i++) {
        const struct sp_resident_point *point =
            i < SP_RESIDENT_POINTS ? &totals->points[i] : &totals->latest;
        union sp_cell at = instant(reading, point->time_ns);
        int64_t bytes = sp_sane_amount(point->resident);
        int64_t live = sp_sane_amount(point->live);
        if (point->time_ns == 0 || bytes == 0 || at.number <= last_ns)
            continue;
        last_ns = at.number;
        inherited = resident || reading->role->is_rank ? inherited : bytes;
        resident = bytes > resident ? bytes : resident;
        unexplained = bytes - live > unexplained ? bytes - live : unexplained;
        if (wanted)
            sp_tables_add_row(reading, &sp_memory_timeline,
                              (union sp_cell[]){process_of(reading), at, {bytes}, {live}});
    }
    if (wanted && resident && unexplained - inherited >= LEAST_BYTES)
        note_unexplained(reading->rank, unexplained, resident);
    return last_ns;
}

static bool read_block(struct sp_table_reading *reading, const struct sp_block *block)
{
    const struct sp_memory_block *totals = (const void *)block;
    if (block->type != SP_BLOCK_MEMORY || block->size < sizeof *totals)
        return block->type == SP_BLOCK_ACCOUNTS;
    const struct sp_journal_header *header = &reading->snapshot->header;
    bool has_ended = header->state != SP_JOURNAL_RECORDING || reading->role->replaced_ns;
    /* Of a static program, or one in Go, we have seen only how the process began. */
    bool is_seen = !(header->flags & (SP_JOURNAL_ENDED_UNANNOUNCED | SP_JOURNAL_SHED));
    bool counts = add_accounts(reading, totals) || (reading->role->is_rank && is_seen);
    int64_t last_ns = read_points(reading, totals, counts && is_seen);
    if (!has_ended && last_ns > reading->end_ns)
        reading->end_ns = last_ns;
    int64_t interval = sp_sane_amount(totals->longest_interval);
    union sp_cell row[] = {process_of(reading),
                           {has_ended},
                           amount(totals->peak),
                           amount(totals->live),
                           {header->process.pid},
                           {reading->role->is_rank},
                           instant(reading, totals->peak_ns),
                           {interval ? interval : -1}};
    if (counts)
        sp_tables_add_row(reading, &sp_memory_processes, row);
    if (counts && sp_sane_amount(totals->lost) >= NOTABLE_LOSS)
        sp_rank_add_note(
            reading->rank,
            "some allocations are missing, since the journal was busy or memory had run out");
    return true;
}

const struct sp_module_reader sp_memory_reader = {.read_block = read_block};
