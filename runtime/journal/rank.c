#include "runtime/journal/rank.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/journal/gpu.h"
#include "runtime/journal/memory.h"
#include "runtime/journal/pool.h"
#include "runtime/journal/replay.h"
#include "runtime/journal/site_reading.h"
#include "runtime/journal/snapshot.h"

struct sp_rank_storage {
    struct sp_pool pool;
};

/* One program that one of the rank's processes ran. */
struct journal {
    struct sp_journal_header header;
    const char *path;
    const char *events_file;
    bool is_changing, is_running, may_change;
    struct sp_role role;
};

struct loading {
    const struct sp_run_folder *folder;
    struct sp_rank *rank;
    struct sp_pool *pool;
    bool has_left;
    const char *base; /* the tree that is being listed */
    struct sp_intern names;
    struct journal *journals; /* by their start */
    size_t journal_count;
    struct sp_alignment alignment;
};

const char *sp_property_find(const struct sp_property *properties, size_t count, const char *key)
{
    while (count-- > 0)
        if (strcmp(properties[count].key, key) == 0)
            return properties[count].value;
    return "";
}

const char *sp_rank_property(const struct sp_rank *rank, const char *key)
{
    return sp_property_find(rank->properties, rank->property_count, key);
}

void sp_rank_add_note(struct sp_rank *rank, const char *text)
{
    struct sp_pool *pool = &rank->storage->pool;
    for (size_t i = 0; i < rank->note_count; i++)
        if (strcmp(rank->notes[i], text) == 0)
            return;
    text = sp_pool_copy_text(pool, text);
    sp_pool_append(pool, &rank->notes, &rank->note_count, &text, sizeof text);
}

static void add_note(struct loading *loading, const char *text)
{
    sp_rank_add_note(loading->rank, text);
}

static void add_damage(struct loading *loading, const char *text)
{
    loading->rank->damaged = true;
    add_note(loading, text);
}

/* A session's journals are final once its rank has left, even if a forked worker lives on. */
static void judge_liveness(struct loading *loading, struct journal *journal, int fd)
{
    enum sp_liveness liveness = sp_process_liveness(&journal->header.process);
    bool has_ended = journal->header.state >= SP_JOURNAL_FINISHED;
    /* A finished process has threads that may still be in their last call. */
    journal->is_changing = liveness == SP_ALIVE;
    /* A daemon that is only sampled does not keep its rank running. */
    has_ended |= !(journal->header.flags &
                   (SP_JOURNAL_OPENER | SP_JOURNAL_MPI_RANK | SP_JOURNAL_HAS_REGIONS)) &&
                 (loading->has_left || loading->folder->options.sample_hz > 0 ||
                  loading->folder->options.memory);
    if (has_ended || (loading->has_left && loading->folder->kind == SP_RUN_SESSION))
        return;
    if (liveness == SP_ELSEWHERE) {
        struct flock lock = {.l_type = F_RDLCK};
        journal->is_changing = fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
        journal->may_change = !loading->has_left;
    }
    journal->is_running = journal->is_changing;
    journal->may_change |= journal->is_changing;
}

static const char *find_events_file(struct loading *loading, const char *name, int stem)
{
    char file[PATH_MAX];
    char path[PATH_MAX];
    sp_path(file, "%.*s" SP_EVENTS_SUFFIX, stem, name);
    sp_rank_path(path, loading->folder->local, loading->rank->rank, file);
    if (!sp_exists(path))
        sp_rank_path(path, loading->folder->shared, loading->rank->rank, file);
    return sp_pool_copy_text(loading->pool, path);
}

static bool has_sane_times(const struct sp_journal_header *header)
{
    const int64_t most = INT64_C(1) << 60;
    return header->first.monotonic_ns >= 0 && header->first.monotonic_ns < most &&
           header->wall_offset_ns > -most && header->wall_offset_ns < 4 * most &&
           header->started_up_ns < most && header->cpu_start_ns >= 0 && header->cpu_end_ns >= 0;
}

static int find_journal(const char *name, void *context)
{
    struct loading *loading = context;
    const char *suffix = strrchr(name, '.');
    uint32_t known = loading->names.count;
    if (!suffix || strcmp(suffix, SP_JOURNAL_SUFFIX) != 0 ||
        sp_intern_add(&loading->names, name, strlen(name)) != (int32_t)known)
        return 0;
    char path[PATH_MAX];
    sp_rank_path(path, loading->base, loading->rank->rank, name);
    struct journal journal = {0};
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    enum sp_header_check check = sp_snapshot_read_header(fd, &journal.header);
    journal.events_file = find_events_file(loading, name, (int)(suffix - name));
    /* A process that has just started has yet to write its header. */
    bool is_starting = check == SP_HEADER_BLANK && !loading->has_left && journal.events_file &&
                       !sp_exists(journal.events_file);
    if (check == SP_HEADER_VALID && has_sane_times(&journal.header)) {
        journal.path = sp_pool_copy_text(loading->pool, path);
        judge_liveness(loading, &journal, fd);
        sp_pool_append(loading->pool, &loading->journals, &loading->journal_count, &journal,
                       sizeof journal);
    } else if (check == SP_HEADER_NEWER) {
        add_damage(loading, "a journal is from a newer scope-profiler, and was left out");
    } else if (!is_starting) {
        add_damage(loading, "a journal is damaged or cannot be read, and was left out");
    }
    if (fd >= 0)
        close(fd);
    return 0;
}

static int by_start(const void *a, const void *b)
{
    int64_t first = ((const struct journal *)a)->header.ready.monotonic_ns;
    int64_t second = ((const struct journal *)b)->header.ready.monotonic_ns;
    return (first > second) - (first < second);
}

/* The node-local file is the more current, if there are both. */
static void find_journals(struct loading *loading)
{
    const char *bases[] = {loading->folder->local, loading->folder->shared};
    for (int i = strcmp(bases[0], bases[1]) == 0; i < 2; i++) {
        char path[PATH_MAX];
        loading->base = bases[i];
        sp_rank_path(path, bases[i], loading->rank->rank, "");
        sp_list_folder(path, find_journal, loading);
    }
    sp_intern_clear(&loading->names);
    if (loading->journal_count > 1)
        qsort(loading->journals, loading->journal_count, sizeof *loading->journals, by_start);
}

/* The programs that called MPI_Init are the rank, or else the last that the opener ran. Returns
 * the last of them, or NULL. */
static struct journal *choose_rank_journals(struct loading *loading, size_t *count)
{
    struct journal *last = NULL;
    struct journal *last_opener = NULL;
    *count = 0;
    for (size_t i = 0; i < loading->journal_count; i++) {
        struct journal *journal = &loading->journals[i];
        if (journal->header.flags & SP_JOURNAL_OPENER)
            last_opener = journal;
        if (journal->header.flags & SP_JOURNAL_MPI_RANK) {
            (last = journal)->role.is_rank = true;
            ++*count;
        }
    }
    if (!last && last_opener) {
        (last = last_opener)->role.is_rank = true;
        *count = 1;
    }
    return last;
}

/* An exec ends one journal and starts the next. The root region spans them all, unless it would
 * then overlap another MPI program's. */
static void link_programs(struct loading *loading, bool joins_roots)
{
    struct sp_intern processes = {0};
    size_t *latest = sp_pool_allocate(loading->pool, loading->journal_count, sizeof *latest);
    for (size_t i = 0; latest && i < loading->journal_count; i++) {
        struct journal *journal = &loading->journals[i];
        journal->role.root_start_ns = journal->header.first.monotonic_ns;
        uint32_t known = processes.count;
        int32_t process =
            sp_intern_add(&processes, &journal->header.process, sizeof journal->header.process);
        if (process >= 0 && (uint32_t)process < known) {
            struct journal *earlier = &loading->journals[latest[process]];
            earlier->role.replaced_ns = journal->header.first.monotonic_ns;
            earlier->is_changing = earlier->is_running = earlier->may_change = false;
            if (joins_roots && !earlier->role.is_rank) {
                journal->role.root_start_ns = earlier->role.root_start_ns;
                journal->header.cpu_start_ns = earlier->header.cpu_start_ns;
            }
        }
        if (process >= 0)
            latest[process] = i;
    }
    sp_intern_clear(&processes);
}

static void add_rank_journal(struct sp_rank *rank, const struct journal *journal,
                             const struct sp_snapshot *snapshot)
{
    const struct sp_journal_header *header = &journal->header;
    bool is_measured = header->state != SP_JOURNAL_RECORDING && rank->cpu_time_ns >= 0;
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

static void add_schedule(struct sp_rank *rank, const struct journal *journal)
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

static void add_time_off(struct loading *loading, const struct journal *journal, int64_t end_ns)
{
    int64_t since_ns = journal->header.position.off_since_ns;
    int64_t earlier_ns = journal->header.position.off_ns;
    int64_t last_ns = 0;
    if (since_ns > 0 && since_ns < INT64_C(1) << 60)
        last_ns = end_ns - sp_alignment_apply(&loading->alignment, since_ns);
    loading->rank->off_ns += is_duration(earlier_ns) ? earlier_ns : 0;
    loading->rank->off_ns += is_duration(last_ns) ? last_ns : 0;
    if (since_ns || earlier_ns)
        add_note(loading, "recording was switched off for some or all of the run, so calls are "
                          "missing, and their time is in the regions around them");
}

static void add_clock_error(struct loading *loading, const struct journal *journal, int64_t span_ns)
{
    const struct sp_alignment *alignment = &loading->alignment;
    int64_t start_ns = journal->role.root_start_ns;
    int64_t error_ns = sp_alignment_error(alignment, start_ns, start_ns + span_ns);
    if (error_ns > loading->rank->clock_error_ns)
        loading->rank->clock_error_ns = error_ns;
    if (alignment->sample_count == 1 && !(journal->header.flags & SP_JOURNAL_RANK_0_CLOCK))
        add_note(loading, "the clock was compared with rank 0's only once, so its drift is not "
                          "corrected; clock_error_ns in /rank_info allows for it");
}

static int load_journal(struct loading *loading, struct journal *journal)
{
    struct sp_rank *rank = loading->rank;
    struct sp_snapshot snapshot = {.header = journal->header, .is_changing = journal->is_changing};
    int64_t end_ns = 0;
    rank->running |= journal->is_running;
    rank->may_change |= journal->may_change;
    rank->lags |= (journal->header.flags & SP_JOURNAL_IN_MEMORY) != 0;
    int fd = open(journal->path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    int result = sp_snapshot_read(&snapshot, fd, journal->role.events_file, loading->pool);
    if (fd >= 0)
        close(fd);
    size_t first_frame = rank->stack_frame_count;
    if (result == 0)
        result = sp_replay(&snapshot, &journal->role, rank, loading->pool, &end_ns);
    if (result == 0)
        sp_memory_read(&snapshot, &journal->role, first_frame, rank, loading->pool, &end_ns);
    for (size_t i = 0; i < snapshot.note_count; i++)
        add_note(loading, snapshot.notes[i]);
    for (size_t i = 0; i < snapshot.line_count; i++)
        sp_pool_append(loading->pool, &rank->lines, &rank->line_count, &snapshot.lines[i],
                       sizeof *rank->lines);
    if (snapshot.is_damaged)
        add_damage(loading, journal->header.flags & SP_JOURNAL_IN_MEMORY
                                ? "part of a journal was only in memory when its process ended"
                                : "a journal is damaged; what could be read of it is kept");
    int64_t start_ns = sp_alignment_apply(&loading->alignment, journal->role.root_start_ns);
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

static void put_main_lane_first(struct sp_rank *rank)
{
    for (size_t i = 0; i < rank->lane_count; i++) {
        struct sp_rank_lane lane = rank->lanes[i];
        if (lane.kind == SP_LANE_MAIN) {
            memmove(rank->lanes + 1, rank->lanes, i * sizeof lane);
            rank->lanes[0] = lane;
            sp_sites_follow_lane(rank, (int32_t)i);
            return;
        }
    }
}

/* A wrapper leaves the hardware to its program, which takes it only if it has regions or MPI. */
static void explain_absent_counters(struct loading *loading)
{
    const struct sp_rank *rank = loading->rank;
    for (size_t i = 0; i < rank->lane_count; i++)
        if (rank->lanes[i].counters)
            return;
    if (*sp_rank_property(rank, "counters_left_to_program"))
        add_note(loading, "no counters: the command is a wrapper whose program has neither regions "
                          "nor MPI; start the program with exec");
}

static void explain_wrapper_time(struct loading *loading)
{
    const struct journal *first = loading->journals;
    for (const struct journal *own = first; own < first + loading->journal_count; own++) {
        if (!own->role.is_rank)
            continue;
        if (own->role.root_start_ns - first->header.first.monotonic_ns > 1000000000)
            add_note(loading, "the root region covers the MPI program alone, and its wrapper ran "
                              "for more than a second before that");
        return;
    }
}

static void finish_gpus(struct loading *loading)
{
    const struct sp_options *options = &loading->folder->options;
    const char *notes[SP_GPU_CAUSES];
    size_t count = options->gpu || options->gpu_sync ? sp_gpu_explain(loading->rank, notes) : 0;
    for (size_t i = 0; i < count; i++)
        add_note(loading, notes[i]);
    sp_gpu_number_lanes(loading->rank);
}

static int load_journals(struct loading *loading, enum sp_rank_parts parts)
{
    struct sp_rank *rank = loading->rank;
    size_t rank_journal_count;
    const struct journal *leader = choose_rank_journals(loading, &rank_journal_count);
    link_programs(loading, rank_journal_count == 1);
    rank->status = leader ? SP_RANK_FINISHED : SP_RANK_UNFINISHED;
    rank->cpu_time_ns = leader ? 0 : -1;
    bool with_events = parts == SP_RANK_WITH_EVENTS && !loading->folder->options.aggregation_mode;
    loading->alignment.first.offset_ns = loading->journals[0].header.wall_offset_ns;
    /* The rank's own journals first, so that their lanes are, and their clock serves the rest. */
    for (int own = 1; own >= 0; own--) {
        for (size_t i = 0; i < loading->journal_count; i++) {
            struct journal *journal = &loading->journals[i];
            if (journal->role.is_rank != own)
                continue;
            journal->role.is_rank_process =
                own ||
                (leader && sp_process_equal(&leader->header.process, &journal->header.process));
            journal->role.alignment = &loading->alignment;
            journal->role.events_file = with_events ? journal->events_file : NULL;
            if (load_journal(loading, journal) < 0)
                return -1;
        }
    }
    put_main_lane_first(rank);
    finish_gpus(loading);
    explain_absent_counters(loading);
    explain_wrapper_time(loading);
    return 0;
}

struct sp_rank *sp_rank_load(const struct sp_run_folder *folder, int rank, enum sp_rank_parts parts,
                             struct sp_error *error)
{
    struct sp_rank *result = malloc(sizeof *result);
    struct sp_rank_storage *storage = calloc(1, sizeof *storage);
    if (!result || !storage) {
        free(result);
        free(storage);
        sp_fail(error, "out of memory");
        return NULL;
    }
    *result = (struct sp_rank){.rank = rank,
                               .status = SP_RANK_MISSING,
                               .exit_status = -1,
                               .clock_error_ns = -1,
                               .cpu_time_ns = -1,
                               .peak_rss_bytes = -1,
                               .startup_ns = -1,
                               .main_cpu_ns = -1,
                               .cpu_wait_ns = -1,
                               .event_cost_ns = NAN,
                               .storage = storage};
    enum sp_rank_presence presence = sp_rank_presence(folder, rank);
    struct loading loading = {.folder = folder,
                              .rank = result,
                              .pool = &storage->pool,
                              .has_left = presence == SP_RANK_LEFT};
    find_journals(&loading);
    if (loading.journal_count == 0 && !result->damaged) {
        /* It is only starting, or keeps its journals on another node. */
        result->may_change = presence == SP_RANK_PRESENT;
        if (presence == SP_RANK_LEFT)
            add_damage(&loading, "the rank finished, but its journal is lost");
    }
    if ((loading.journal_count > 0 && load_journals(&loading, parts) < 0) ||
        storage->pool.exhausted) {
        sp_rank_destroy(result);
        sp_fail(error, "out of memory while reading the journals of rank %d", rank);
        return NULL;
    }
    return result;
}

void sp_rank_destroy(struct sp_rank *rank)
{
    if (!rank)
        return;
    sp_pool_clear(&rank->storage->pool);
    free(rank->storage);
    free(rank);
}
