#include "runtime/journal/programs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/journal/pack.h"
#include "runtime/journal/parser.h"

struct search {
    const struct sp_run_folder *folder;
    struct sp_rank *rank;
    bool has_left;
    const char *base; /* the tree that is being listed */
    struct sp_intern names, torn_names;
    const char *pack;
    struct sp_program *journals; /* by their start */
    size_t journal_count;
};

static bool is_locked(int fd)
{
    struct flock lock = {.l_type = F_RDLCK};
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static bool is_being_mirrored(const struct sp_run_folder *folder, int rank)
{
    char path[PATH_MAX];
    sp_rank_path(path, folder->shared, rank, SP_OBSERVATIONS_FILE);
    int fd = folder->node_place ? open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    bool result = is_locked(fd);
    close(fd);
    return result;
}

/* A session's journals are final once its rank has left, even if a forked worker lives on. */
static void judge_liveness(struct search *search, struct sp_program *journal, int fd)
{
    enum sp_liveness liveness = sp_process_liveness(&journal->header.process);
    bool has_ended = journal->header.state >= SP_JOURNAL_FINISHED;
    /* A finished process has threads that may still be in their last call. */
    journal->is_changing = liveness == SP_ALIVE;
    /* A daemon that is only sampled does not keep its rank running. */
    has_ended |= !(journal->header.flags & SP_JOURNAL_COUNTS) &&
                 (search->has_left || sp_options_sample_stacks(&search->folder->options));
    if (has_ended || (search->has_left && search->folder->kind == SP_RUN_SESSION))
        return;
    if (liveness == SP_ELSEWHERE) {
        journal->is_changing =
            is_locked(fd) || is_being_mirrored(search->folder, search->rank->rank);
        journal->may_change = !search->has_left;
    }
    journal->is_running = journal->is_changing;
    journal->may_change |= journal->is_changing;
}

/* A file that is appended to. A mirror leaves only its end on the node. */
static const char *find_log(struct search *search, const char *file)
{
    char path[PATH_MAX];
    sp_rank_path(path, search->folder->local, search->rank->rank, file);
    if (search->folder->node_place || !sp_exists(path))
        sp_rank_path(path, search->folder->shared, search->rank->rank, file);
    return sp_pool_copy_text(search->rank->pool, path);
}

static const char *find_events_file(struct search *search, const char *name)
{
    char file[PATH_MAX];
    sp_path(file, "%.*s" SP_EVENTS_SUFFIX, (int)(strlen(name) - strlen(SP_JOURNAL_SUFFIX)), name);
    return find_log(search, file);
}

static bool is_new(struct search *search, const char *name)
{
    uint32_t known = search->names.count;
    return sp_intern_add(&search->names, name, strlen(name)) == (int32_t)known;
}

static void note_damage(struct search *search, enum sp_header_check check)
{
    sp_rank_add_damage(search->rank,
                       check == SP_HEADER_NEWER
                           ? "a journal is from a newer scope-profiler, and was left out"
                           : "a journal is damaged or cannot be read, and was left out");
}

static void note_hidden_program(struct search *search, const char *name)
{
    struct sp_error note;
    bool is_by_format = strstr(name, SP_HIDDEN_BY_FORMAT) == name;
    sp_fail(&note, "%s %s, so it is not recorded",
            name + strlen(is_by_format ? SP_HIDDEN_BY_FORMAT : SP_HIDDEN_PREFIX),
            is_by_format ? "is statically linked, privileged or for another architecture"
                         : "was started without scope-launch's LD_PRELOAD or other variables");
    sp_rank_add_note(search->rank, note.text);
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
    if (strstr(name, SP_HIDDEN_PREFIX) == name) {
        note_hidden_program(search, name);
        return 0;
    }
    if (!sp_has_suffix(name, SP_JOURNAL_SUFFIX))
        return 0;
    char path[PATH_MAX];
    sp_rank_path(path, search->base, search->rank->rank, name);
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    /* It has moved since it was listed. */
    if (fd < 0 && errno == ENOENT)
        return 0;
    if (is_new(search, name)) {
        struct sp_program journal = {.events_file = find_events_file(search, name)};
        enum sp_header_check check = sp_snapshot_read_header(fd, &journal.header);
        /* A process that has just started has yet to write its header. */
        bool is_starting = check == SP_HEADER_BLANK && !search->has_left && journal.events_file &&
                           !sp_exists(journal.events_file);
        bool is_discarded = search->folder->node_place && check == SP_HEADER_VALID &&
                            (journal.header.flags & SP_JOURNAL_DISCARDED);
        if (check == SP_HEADER_VALID && !is_discarded && has_sane_times(&journal.header)) {
            journal.path = sp_pool_copy_text(search->rank->pool, path);
            judge_liveness(search, &journal, fd);
            SP_POOL_APPEND(search->rank->pool, search->journals, search->journal_count, journal);
        } else if (!is_starting && !is_discarded) {
            note_damage(search, check);
        }
    }
    if (fd >= 0)
        close(fd);
    return 0;
}

static void find_packed(const char *name, const struct sp_journal_header *header, uint64_t offset,
                        void *context)
{
    struct search *search = context;
    if (!header) {
        sp_intern_add(&search->torn_names, name ? name : "", name ? strlen(name) : 0);
        return;
    }
    if (!is_new(search, name))
        return;
    enum sp_header_check check = sp_snapshot_check_header(header);
    struct sp_program journal = {*header, search->pack, offset,
                                 .events_file = find_events_file(search, name)};
    if (check == SP_HEADER_VALID && has_sane_times(header))
        SP_POOL_APPEND(search->rank->pool, search->journals, search->journal_count, journal);
    else
        note_damage(search, check);
}

/* A process removes its own file only once its entry is whole. */
static void check_torn_entries(struct search *search)
{
    for (uint32_t i = 0; i < search->torn_names.count; i++) {
        size_t size;
        const void *name = sp_intern_key(&search->torn_names, (int32_t)i, &size);
        if (sp_intern_find(&search->names, name, size) < 0)
            note_damage(search, SP_HEADER_DAMAGED);
    }
}

static int by_start(const void *a, const void *b)
{
    int64_t first = ((const struct sp_program *)a)->header.ready.monotonic_ns;
    int64_t second = ((const struct sp_program *)b)->header.ready.monotonic_ns;
    return (first > second) - (first < second);
}

/* The pack is more current than a node-local file, and that than one beside the output. A journal
 * may move into the pack meanwhile. */
static void find_journals(struct search *search)
{
    const char *bases[] = {search->folder->local, search->folder->shared};
    uint64_t cursor = 0;
    if (!(search->pack = find_log(search, SP_PACK_FILE)))
        return;
    sp_pack_visit(search->pack, &cursor, find_packed, search);
    for (int i = !sp_run_folder_is_split(search->folder); i < 2; i++) {
        char path[PATH_MAX];
        search->base = bases[i];
        sp_rank_path(path, bases[i], search->rank->rank, "");
        if (sp_list_folder(path, find_journal, search) < 0 && errno != ENOENT)
            note_damage(search, SP_HEADER_DAMAGED);
    }
    sp_pack_visit(search->pack, &cursor, find_packed, search);
    check_torn_entries(search);
    sp_intern_clear(&search->torn_names);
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

static void take_own_entry(const char *name, const struct sp_journal_header *header,
                           uint64_t offset, void *context)
{
    struct sp_program *journal = context;
    if (header && strcmp(name, basename(journal->path)) == 0) {
        journal->header.size = header->size;
        journal->offset = offset;
    }
}

void sp_program_follow(struct sp_program *journal, const struct sp_run_folder *folder,
                       struct sp_rank *rank)
{
    sp_run_folder_mirror(folder, rank->rank, SP_MIRROR_LOGS);
    const char *pack = find_log(&(struct search){.folder = folder, .rank = rank}, SP_PACK_FILE);
    if (pack)
        sp_pack_visit(pack, &(uint64_t){0}, take_own_entry, journal);
    if (journal->offset)
        journal->path = pack;
}
