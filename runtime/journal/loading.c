#include "runtime/journal/loading.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "runtime/journal/parser.h"
#include "runtime/journal/pool.h"
#include "runtime/journal/programs.h"
#include "runtime/modules/readers.h"
#include "runtime/run/observations.h"

struct loading {
    const struct sp_run_folder *folder;
    struct sp_rank *rank;
    struct sp_pool *pool;
    struct sp_program *journals; /* by their start */
    size_t journal_count;
    struct sp_alignment alignment;
    bool mirror_lags;
};

static void add_rank_journal(struct sp_rank *rank, const struct sp_program *journal,
                             const struct sp_snapshot *snapshot)
{
    const struct sp_journal_header *header = &journal->header;
    bool is_measured = header->state != SP_JOURNAL_RECORDING && rank->cpu_time_ns >= 0 &&
                       !(header->flags & SP_JOURNAL_ENDED_UNANNOUNCED);
    if (header->state == SP_JOURNAL_ABANDONED ||
        (header->state == SP_JOURNAL_RECORDING && !journal->role.replaced_ns))
        rank->status = SP_RANK_UNFINISHED;
    rank->cpu_time_ns =
        is_measured ? rank->cpu_time_ns + header->cpu_end_ns - header->cpu_start_ns : -1;
    if (!is_measured || header->peak_rss_bytes > rank->peak_rss_bytes)
        rank->peak_rss_bytes = is_measured ? header->peak_rss_bytes : -1;
    rank->exit_status = header->exit_status;
    rank->properties = snapshot->properties;
    rank->property_count = snapshot->property_count;
}

static bool is_duration(int64_t ns)
{
    return ns >= 0 && ns < INT64_C(1) << 56;
}

static int64_t add_known(int64_t sum_or_unknown, int64_t ns)
{
    return is_duration(sum_or_unknown) ? sum_or_unknown + ns : ns;
}

static void add_schedule(struct sp_rank *rank, const struct sp_program *journal)
{
    const struct sp_journal_header *header = &journal->header;
    struct sp_schedule schedule = header->schedule;
    if (header->started_up_ns > journal->role.root_start_ns)
        rank->startup_ns =
            add_known(rank->startup_ns, header->started_up_ns - journal->role.root_start_ns);
    if (header->state != SP_JOURNAL_RECORDING && (schedule.cpu_ns || schedule.wait_ns) &&
        is_duration(schedule.cpu_ns) && is_duration(schedule.wait_ns)) {
        rank->main_cpu_ns = add_known(rank->main_cpu_ns, schedule.cpu_ns);
        rank->cpu_wait_ns = add_known(rank->cpu_wait_ns, schedule.wait_ns);
    }
}

static void add_time_off(struct loading *loading, const struct sp_program *journal, int64_t end_ns)
{
    int64_t since_ns = journal->header.on_off.off_since_ns;
    int64_t earlier_ns = journal->header.on_off.off_ns;
    int64_t last_ns = 0;
    if (since_ns > 0 && since_ns < INT64_C(1) << 60)
        last_ns = end_ns - sp_alignment_apply(&loading->alignment, since_ns);
    loading->rank->off_ns += is_duration(earlier_ns) ? earlier_ns : 0;
    loading->rank->off_ns += is_duration(last_ns) ? last_ns : 0;
    if (since_ns || earlier_ns)
        sp_rank_add_note(loading->rank,
                         "recording was switched off for some or all of the run, so calls are "
                         "missing, and their time is in the regions around them");
}

static void add_clock_error(struct loading *loading, const struct sp_program *journal,
                            int64_t span_ns)
{
    const struct sp_alignment *alignment = &loading->alignment;
    int64_t start_ns = journal->role.root_start_ns;
    int64_t error_ns = sp_alignment_error(alignment, start_ns, start_ns + span_ns);
    if (error_ns > loading->rank->clock_error_ns)
        loading->rank->clock_error_ns = error_ns;
    if (alignment->sample_count == 1 && !(journal->header.flags & SP_JOURNAL_RANK_0_CLOCK))
        sp_rank_add_note(loading->rank,
                         "the clock was compared with rank 0's only once, so its drift is not "
                         "corrected; clock_error_ns in /rank_info allows for it");
}

/* The observer may have packed the journal of a dead child since it was found. */
static int open_journal(const struct loading *loading, struct sp_program *journal)
{
    int fd = open(journal->path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0 || errno != ENOENT || journal->is_changing || journal->offset)
        return fd;
    sp_program_follow(journal, loading->folder, loading->rank);
    return open(journal->path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
}

static int load_journal(struct loading *loading, struct sp_program *journal)
{
    struct sp_rank *rank = loading->rank;
    int fd = open_journal(loading, journal);
    bool is_gone = fd < 0 && errno == ENOENT;
    struct sp_snapshot snapshot = {
        .header = journal->header, .offset = journal->offset, .is_changing = journal->is_changing};
    int64_t end_ns = 0;
    rank->running |= journal->is_running;
    rank->may_change |= journal->may_change;
    rank->lags |= (journal->header.flags & SP_JOURNAL_IN_MEMORY) != 0;
    /* A child that was running has ended, and the next look finds it in the pack. */
    if (is_gone && journal->is_changing && !journal->role.is_rank)
        return 0;
    if (loading->mirror_lags)
        snapshot.header.flags |= SP_JOURNAL_EVENTS_CUT;
    int result = sp_snapshot_read(&snapshot, fd, journal->role.events_file, loading->pool);
    if (fd >= 0)
        close(fd);
    if (result == 0)
        result = sp_replay(&snapshot, &journal->role, rank, loading->pool, &end_ns);
    for (size_t i = 0; i < snapshot.note_count; i++)
        sp_rank_add_note(loading->rank, snapshot.notes[i]);
    for (size_t i = 0; i < snapshot.line_count; i++)
        sp_pool_append(loading->pool, &rank->lines, &rank->line_count, &snapshot.lines[i],
                       sizeof *rank->lines);
    if (snapshot.is_damaged)
        sp_rank_add_damage(rank, journal->header.flags & SP_JOURNAL_IN_MEMORY
                                     ? "part of a journal was only in memory when its process ended"
                                     : "a journal is damaged; what could be read of it is kept");
    int64_t start_ns = sp_alignment_apply(&loading->alignment, journal->role.root_start_ns);
    if (journal->header.flags & SP_JOURNAL_ENDED_UNANNOUNCED)
        sp_rank_add_note(rank, "the program ended without telling the profiler, so its CPU time "
                               "and peak memory are not known");
    if (journal->role.is_rank) {
        add_rank_journal(rank, journal, &snapshot);
        add_schedule(rank, journal);
        add_time_off(loading, journal, end_ns);
        add_clock_error(loading, journal, end_ns - start_ns);
    }
    if (journal->role.is_rank || (journal->header.flags & SP_JOURNAL_HAS_REGIONS)) {
        rank->start_ns = rank->start_ns && rank->start_ns < start_ns ? rank->start_ns : start_ns;
        rank->end_ns = rank->end_ns > end_ns ? rank->end_ns : end_ns;
    }
    sp_snapshot_clear(&snapshot);
    return result;
}

/* The index of a lane, once the one at `moved` has become the first. */
static int32_t follow(int32_t lane, int32_t moved)
{
    return lane == moved ? 0 : lane + (lane >= 0 && lane < moved);
}

static void put_main_lane_first(struct sp_rank *rank)
{
    int32_t moved = 0;
    while ((size_t)moved < rank->lane_count && rank->lanes[moved].kind != SP_LANE_MAIN)
        moved++;
    if ((size_t)moved == rank->lane_count)
        return;
    struct sp_rank_lane lane = rank->lanes[moved];
    memmove(rank->lanes + 1, rank->lanes, (size_t)moved * sizeof lane);
    rank->lanes[0] = lane;
    for (size_t i = 0; i < rank->site_count; i++) {
        rank->sites[i].lane = follow(rank->sites[i].lane, moved);
        rank->sites[i].path_lane = follow(rank->sites[i].path_lane, moved);
    }
    for (struct sp_rank_table *table = rank->tables; table; table = table->next)
        for (size_t i = 0; i < table->lane_count; i++)
            table->lanes[i] = follow(table->lanes[i], moved);
}

/* A wrapper leaves the hardware to its program, which takes it only if it has regions or MPI. */
static void explain_absent_counters(struct loading *loading)
{
    const struct sp_rank *rank = loading->rank;
    for (size_t i = 0; i < rank->lane_count; i++)
        if (rank->lanes[i].counters)
            return;
    if (*sp_rank_property(rank, "counters_left_to_program"))
        sp_rank_add_note(loading->rank,
                         "no counters: the command is a wrapper whose program has neither regions "
                         "nor MPI; start the program with exec");
}

static void explain_wrapper_time(struct loading *loading)
{
    const struct sp_program *first = loading->journals;
    for (const struct sp_program *own = first; own < first + loading->journal_count; own++) {
        if (!own->role.is_rank)
            continue;
        if (own->role.root_start_ns - first->header.first.monotonic_ns > 1000000000)
            sp_rank_add_note(loading->rank,
                             "the root region covers the MPI program alone, and its wrapper ran "
                             "for more than a second before that");
        return;
    }
}

/* A wrapper may fail after its MPI program, and a child may be larger than the rank's process. */
static void add_other_processes(struct loading *loading)
{
    struct sp_rank *rank = loading->rank;
    for (size_t i = 0; i < loading->journal_count; i++) {
        const struct sp_journal_header *header = &loading->journals[i].header;
        if ((header->flags & SP_JOURNAL_OPENER) && header->exit_status > 0 &&
            rank->exit_status <= 0)
            rank->exit_status = header->exit_status;
        if (rank->peak_rss_bytes >= 0 &&
            sp_sane_amount((uint64_t)header->peak_rss_bytes) > rank->peak_rss_bytes)
            rank->peak_rss_bytes = header->peak_rss_bytes;
    }
}

static void add_observations(struct loading *loading)
{
    struct sp_rank *rank = loading->rank;
    struct sp_observations seen = sp_observations_read(loading->folder, rank->rank);
    if (seen.fatal_signal > 0 && seen.fatal_signal < NSIG)
        rank->signal = (int)seen.fatal_signal;
    int64_t peak = seen.peak_memory_bytes;
    if (rank->peak_rss_bytes >= 0 && sp_sane_amount((uint64_t)peak) > rank->peak_rss_bytes)
        rank->peak_rss_bytes = peak;
}

static int load_journals(struct loading *loading, enum sp_rank_parts parts)
{
    struct sp_rank *rank = loading->rank;
    bool has_leader = false;
    for (size_t i = 0; i < loading->journal_count; i++)
        has_leader |= loading->journals[i].role.is_rank;
    rank->status = has_leader ? SP_RANK_FINISHED : SP_RANK_UNFINISHED;
    rank->cpu_time_ns = has_leader ? 0 : -1;
    bool with_events = parts == SP_RANK_WITH_EVENTS && !loading->folder->options.aggregation_mode;
    loading->alignment.first.offset_ns = loading->journals[0].header.wall_offset_ns;
    /* The rank's own journals first, so that their lanes are, and their clock serves the rest. */
    for (int own = 1; own >= 0; own--) {
        for (size_t i = 0; i < loading->journal_count; i++) {
            struct sp_program *journal = &loading->journals[i];
            if (journal->role.is_rank != own)
                continue;
            journal->role.alignment = &loading->alignment;
            journal->role.events_file = with_events ? journal->events_file : NULL;
            if (load_journal(loading, journal) < 0)
                return -1;
        }
    }
    put_main_lane_first(rank);
    add_other_processes(loading);
    add_observations(loading);
    sp_modules_explain(rank, &loading->folder->options);
    explain_absent_counters(loading);
    explain_wrapper_time(loading);
    return 0;
}

struct sp_rank *sp_rank_load(const struct sp_run_folder *folder, int rank, enum sp_rank_parts parts,
                             struct sp_error *error)
{
    struct sp_rank *result = sp_rank_create(rank);
    if (!result) {
        sp_fail(error, "out of memory");
        return NULL;
    }
    enum sp_rank_presence presence = sp_rank_presence(folder, rank);
    struct loading loading = {.folder = folder, .rank = result, .pool = result->pool};
    if (parts == SP_RANK_WITH_EVENTS && sp_run_folder_mirror(folder, rank, SP_MIRROR_LOGS) < 0) {
        loading.mirror_lags = true;
        sp_rank_add_damage(result, "part of the journals could not be copied from the node");
    }
    loading.journals =
        sp_programs_find(folder, result, presence == SP_RANK_LEFT, &loading.journal_count);
    if (loading.journal_count == 0 && !result->damaged) {
        /* It is only starting, or keeps its journals on another node. */
        result->may_change = presence == SP_RANK_PRESENT;
        if (presence == SP_RANK_LEFT)
            sp_rank_add_damage(result, "the rank finished, but its journal is lost");
    }
    if ((loading.journal_count > 0 && load_journals(&loading, parts) < 0) ||
        result->pool->exhausted) {
        sp_rank_destroy(result);
        sp_fail(error, "out of memory while reading the journals of rank %d", rank);
        return NULL;
    }
    return result;
}
