#include "runtime/journal/memory.h"

#include <math.h>

struct reading {
    const struct sp_snapshot *snapshot;
    const struct sp_role *role;
    const struct sp_rank *rank;
    size_t first_frame;
    struct sp_pool *kept;
    const struct sp_memory_block *totals;
    struct sp_process_memory process;
};

static int64_t rounded(double number)
{
    return number > 0 && number < 0x1p56 ? (int64_t)(number + 0.5) : 0;
}

static int64_t instant(const struct reading *reading, int64_t monotonic_ns)
{
    int64_t first = reading->snapshot->header.first.monotonic_ns;
    bool is_sound = monotonic_ns >= first && monotonic_ns - first < INT64_C(1) << 56;
    return sp_alignment_apply(reading->role->alignment, is_sound ? monotonic_ns : first);
}

static void add_use(struct reading *reading, const struct sp_account *account)
{
    bool has_changed = account->peak_serial == reading->totals->peak_serial;
    struct sp_memory_use use = {
        .site = (int32_t)reading->snapshot->first_site + account->number,
        .allocated = sp_sane_amount(account->allocated),
        .allocations = rounded(account->allocations),
        .peak = sp_sane_amount(account->peak > account->live ? account->peak : account->live),
        .at_peak = sp_sane_amount(has_changed ? account->at_peak : account->live),
        .unfreed = sp_sane_amount(account->live),
        .unfreed_error = account->variance > 0 ? rounded(sqrt(account->variance)) : 0,
        .growth_steps = sp_sane_amount(account->growth_steps),
        .growth_start_ns = instant(reading, account->first_growth_ns),
        .growth_end_ns = instant(reading, account->last_growth_ns)};
    sp_pool_append(reading->kept, &reading->process.uses, &reading->process.use_count, &use,
                   sizeof use);
}

static void add_account(struct reading *reading, const struct sp_account *account)
{
    const struct sp_snapshot *snapshot = reading->snapshot;
    const struct sp_rank *rank = reading->rank;
    struct sp_memory_peak peak = {.stack = -1, .bytes = sp_sane_amount(account->peak)};
    size_t number = (uint32_t)account->number;
    if (account->kind == SP_ACCOUNT_OF_SITE && number < rank->site_count - snapshot->first_site)
        add_use(reading, account);
    else if (account->kind == SP_ACCOUNT_OF_FRAME &&
             number < rank->stack_frame_count - reading->first_frame)
        peak.stack = (int32_t)(reading->first_frame + number);
    else if (account->kind == SP_ACCOUNT_OF_REGION)
        peak.region = sp_snapshot_region(snapshot, account->number);
    if (peak.region || peak.stack >= 0)
        sp_pool_append(reading->kept, &reading->process.peaks, &reading->process.peak_count, &peak,
                       sizeof peak);
}

static void add_point(struct reading *reading, struct sp_resident_point point)
{
    struct sp_process_memory *process = &reading->process;
    if (point.time_ns == 0 || sp_sane_amount(point.resident) == 0)
        return;
    point.time_ns = instant(reading, point.time_ns);
    point.live = (uint64_t)sp_sane_amount(point.live);
    if (process->point_count == 0 ||
        point.time_ns > process->points[process->point_count - 1].time_ns)
        sp_pool_append(reading->kept, &process->points, &process->point_count, &point,
                       sizeof point);
}

static void add_totals(struct reading *reading)
{
    const struct sp_journal_header *header = &reading->snapshot->header;
    const struct sp_memory_block *totals = reading->totals;
    reading->process = (struct sp_process_memory){
        .key = header->ready.monotonic_ns,
        .pid = (int32_t)header->process.pid,
        .is_rank = reading->role->is_rank,
        .has_ended = header->state != SP_JOURNAL_RECORDING || reading->role->replaced_ns,
        .peak = sp_sane_amount(totals->peak),
        .peak_ns = instant(reading, totals->peak_ns),
        .unfreed = sp_sane_amount(totals->live),
        .longest_interval = sp_sane_amount(totals->longest_interval),
        .lost = sp_sane_amount(totals->lost)};
    for (int i = 0; i < SP_RESIDENT_POINTS; i++)
        add_point(reading, totals->points[i]);
    add_point(reading, totals->latest);
}

void sp_memory_read(const struct sp_snapshot *snapshot, const struct sp_role *role,
                    size_t first_frame, struct sp_rank *rank, struct sp_pool *kept, int64_t *end_ns)
{
    struct reading reading = {snapshot, role, rank, first_frame, kept, snapshot->memory, {0}};
    const struct sp_process_memory *process = &reading.process;
    if (!reading.totals)
        return;
    add_totals(&reading);
    for (size_t i = 0; i < snapshot->accounts_block_count; i++) {
        const struct sp_accounts_block *block = snapshot->accounts_blocks[i];
        size_t count = (block->block.size - sizeof *block) / sizeof *block->accounts;
        for (size_t at = 0; at < count; at++)
            add_account(&reading, &block->accounts[at]);
    }
    if (!process->has_ended && process->point_count > 0 &&
        process->points[process->point_count - 1].time_ns > *end_ns)
        *end_ns = process->points[process->point_count - 1].time_ns;
    /* Of a static program, or one in Go, we have seen only how the process began. */
    bool is_unseen = snapshot->header.flags & (SP_JOURNAL_ENDED_UNANNOUNCED | SP_JOURNAL_SHED);
    if (is_unseen)
        reading.process.point_count = 0;
    if ((role->is_rank && !is_unseen) || process->use_count > 0)
        sp_pool_append(kept, &rank->memory, &rank->memory_count, process, sizeof *process);
}
