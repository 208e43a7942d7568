#include "runtime/journal/programs.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/journal/parser.h"

struct search {
    const struct sp_run_folder *folder;
    struct sp_rank *rank;
    bool has_left;
    const char *base; /* the tree that is being listed */
    struct sp_intern names;
    struct sp_program *journals; /* by their start */
    size_t journal_count;
};

/* A session's journals are final once its rank has left, even if a forked worker lives on. */
static void judge_liveness(struct search *search, struct sp_program *journal, int fd)
{
    enum sp_liveness liveness = sp_process_liveness(&journal->header.process);
    bool has_ended = journal->header.state >= SP_JOURNAL_FINISHED;
    /* A finished process has threads that may still be in their last call. */
    journal->is_changing = liveness == SP_ALIVE;
    /* A daemon that is only sampled does not keep its rank running. */
    has_ended |= !(journal->header.flags &
                   (SP_JOURNAL_OPENER | SP_JOURNAL_MPI_RANK | SP_JOURNAL_HAS_REGIONS)) &&
                 (search->has_left || search->folder->options.sample_hz > 0 ||
                  search->folder->options.memory);
    if (has_ended || (search->has_left && search->folder->kind == SP_RUN_SESSION))
        return;
    if (liveness == SP_ELSEWHERE) {
        struct flock lock = {.l_type = F_RDLCK};
        journal->is_changing = fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
        journal->may_change = !search->has_left;
    }
    journal->is_running = journal->is_changing;
    journal->may_change |= journal->is_changing;
}

static const char *find_events_file(struct search *search, const char *name, int stem)
{
    char file[PATH_MAX];
    char path[PATH_MAX];
    sp_path(file, "%.*s" SP_EVENTS_SUFFIX, stem, name);
    sp_rank_path(path, search->folder->local, search->rank->rank, file);
    if (!sp_exists(path))
        sp_rank_path(path, search->folder->shared, search->rank->rank, file);
    return sp_pool_copy_text(search->rank->pool, path);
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
    struct search *search = context;
    const char *suffix = strrchr(name, '.');
    uint32_t known = search->names.count;
    if (!suffix || strcmp(suffix, SP_JOURNAL_SUFFIX) != 0 ||
        sp_intern_add(&search->names, name, strlen(name)) != (int32_t)known)
        return 0;
    char path[PATH_MAX];
    sp_rank_path(path, search->base, search->rank->rank, name);
    struct sp_program journal = {0};
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    enum sp_header_check check = sp_snapshot_read_header(fd, &journal.header);
    journal.events_file = find_events_file(search, name, (int)(suffix - name));
    /* A process that has just started has yet to write its header. */
    bool is_starting = check == SP_HEADER_BLANK && !search->has_left && journal.events_file &&
                       !sp_exists(journal.events_file);
    if (check == SP_HEADER_VALID && has_sane_times(&journal.header)) {
        journal.path = sp_pool_copy_text(search->rank->pool, path);
        judge_liveness(search, &journal, fd);
        sp_pool_append(search->rank->pool, &search->journals, &search->journal_count, &journal,
                       sizeof journal);
    } else if (check == SP_HEADER_NEWER) {
        sp_rank_add_damage(search->rank,
                           "a journal is from a newer scope-profiler, and was left out");
    } else if (!is_starting) {
        sp_rank_add_damage(search->rank,
                           "a journal is damaged or cannot be read, and was left out");
    }
    if (fd >= 0)
        close(fd);
    return 0;
}

static int by_start(const void *a, const void *b)
{
    int64_t first = ((const struct sp_program *)a)->header.ready.monotonic_ns;
    int64_t second = ((const struct sp_program *)b)->header.ready.monotonic_ns;
    return (first > second) - (first < second);
}

/* The node-local file is the more current, if there are both. */
static void find_journals(struct search *search)
{
    const char *bases[] = {search->folder->local, search->folder->shared};
    for (int i = strcmp(bases[0], bases[1]) == 0; i < 2; i++) {
        char path[PATH_MAX];
        search->base = bases[i];
        sp_rank_path(path, bases[i], search->rank->rank, "");
        sp_list_folder(path, find_journal, search);
    }
    sp_intern_clear(&search->names);
    if (search->journal_count > 1)
        qsort(search->journals, search->journal_count, sizeof *search->journals, by_start);
}

/* The programs that called MPI_Init are the rank, or else the last that the opener ran. Returns
 * the last of them, or NULL. */
static struct sp_program *choose_rank_journals(struct search *search, size_t *count)
{
    struct sp_program *last = NULL;
    struct sp_program *last_opener = NULL;
    *count = 0;
    for (size_t i = 0; i < search->journal_count; i++) {
        struct sp_program *journal = &search->journals[i];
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
static void link_programs(struct search *search, bool joins_roots)
{
    struct sp_intern processes = {0};
    size_t *latest = sp_pool_allocate(search->rank->pool, search->journal_count, sizeof *latest);
    for (size_t i = 0; latest && i < search->journal_count; i++) {
        struct sp_program *journal = &search->journals[i];
        journal->role.root_start_ns = journal->header.first.monotonic_ns;
        uint32_t known = processes.count;
        int32_t process =
            sp_intern_add(&processes, &journal->header.process, sizeof journal->header.process);
        if (process >= 0 && (uint32_t)process < known) {
            struct sp_program *earlier = &search->journals[latest[process]];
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

struct sp_program *sp_programs_find(const struct sp_run_folder *folder, struct sp_rank *rank,
                                    bool has_left, size_t *count)
{
    struct search search = {.folder = folder, .rank = rank, .has_left = has_left};
    find_journals(&search);
    size_t rank_journal_count;
    const struct sp_program *leader = choose_rank_journals(&search, &rank_journal_count);
    link_programs(&search, rank_journal_count == 1);
    for (size_t i = 0; leader && i < search.journal_count; i++) {
        struct sp_program *journal = &search.journals[i];
        journal->role.is_rank_process =
            journal->role.is_rank ||
            sp_process_equal(&leader->header.process, &journal->header.process);
    }
    *count = search.journal_count;
    return search.journals;
}
