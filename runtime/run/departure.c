#include "runtime/run/departure.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "runtime/base/cgroup.h"
#include "runtime/base/files.h"
#include "runtime/base/install.h"
#include "runtime/base/process.h"
#include "runtime/run/child.h"
#include "runtime/run/manifest.h"
#include "runtime/run/marks.h"

enum { PAUSE_MS = 25 };

#define FIRST_FAILURE SP_MARK_CLAIM "failure"

/* Counts in the block of `size` ranks from `first`. A block that all ranks have left gets a mark,
 * or ranks that leave together would each look at all others. Each starts in its own block, so they
 * share the work. */
// NOLINTNEXTLINE(misc-no-recursion): one level for each factor of SP_MARKS_FAN_OUT
static int count_left(const struct sp_run_folder *folder, int first, int size, int own_rank)
{
    if (size == 1) {
        enum sp_rank_presence presence = sp_rank_presence(folder, first);
        return presence == SP_RANK_PRESENT ? -1 : presence == SP_RANK_LEFT;
    }
    int ranks = folder->rank_count - first < size ? folder->rank_count - first : size;
    bool takes_mark = ranks > 1 && ranks < folder->rank_count;
    char mark[32];
    snprintf(mark, sizeof mark, SP_MARK_LEFT "-%d", size);
    if (takes_mark && sp_rank_has_mark(folder, first, mark))
        return ranks;
    int inner_size = size / SP_MARKS_FAN_OUT;
    int left = 0;
    for (int step = 0; step < SP_MARKS_FAN_OUT; step++) {
        int inner = first + (own_rank / inner_size + step) % SP_MARKS_FAN_OUT * inner_size;
        int count =
            inner < folder->rank_count ? count_left(folder, inner, inner_size, own_rank) : 0;
        if (count < 0)
            return -1;
        left += count;
    }
    if (takes_mark && left == ranks)
        sp_rank_mark(folder, first, mark);
    return left;
}

int sp_ranks_left(const struct sp_run_folder *folder, int own_rank)
{
    int size = 1;
    while (size < folder->rank_count)
        size *= SP_MARKS_FAN_OUT;
    return count_left(folder, 0, size, own_rank);
}

/* The merge must neither be profiled nor take itself for a rank. */
static bool is_withheld(const char *variable)
{
    static const char *const prefixes[] = {"LD_PRELOAD=", "SCOPE_PROFILER_", "OMPI_",
                                           "PMI",         "SLURM_",          "MPI_LOCAL"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (strncmp(variable, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

static int merge(struct sp_departure *departure, bool quiet, bool keeps_journals)
{
    const struct sp_run_folder *folder = departure->folder;
    /* The application still holds its memory, and Slurm fails a job in which anything runs out. */
    if (sp_cgroup_free_memory() <
        SP_WRITER_BYTES + SP_WRITER_BYTES_PER_RANK * (uint64_t)folder->rank_count)
        return -1;
    char program[PATH_MAX];
    sp_install_path(program, SP_INSTALL_BIN, "scope-merge");
    const char *arguments[9] = {program, "--print-file", "--run", folder->id};
    size_t count = 4;
    if (quiet)
        arguments[count++] = "-q";
    if (keeps_journals)
        arguments[count++] = "--keep";
    arguments[count++] = "--";
    arguments[count] = folder->options.output;

    return sp_child_run((char *const *)arguments, is_withheld, departure->file);
}

/* A rank that is absent may only be slow to start. If it comes, it is the last. */
static int wait_for_absent_ranks(const struct sp_departure *departure)
{
    const struct sp_run_folder *folder = departure->folder;
    for (int waited_ms = 0;; waited_ms += PAUSE_MS) {
        int left = sp_ranks_left(folder, departure->rank);
        if (left <= 0 || left == folder->rank_count || waited_ms >= departure->grace_ms ||
            sp_run_folder_is_closed(folder))
            return left;
        sp_sleep_ms(PAUSE_MS);
    }
}

static bool was_written(const struct sp_departure *departure)
{
    return sp_rank_has_mark(departure->folder, departure->rank, SP_MARK_WRITTEN);
}

/* The application may have put a file of its own in the place of the written profile. */
static bool output_changed_since_write(const struct sp_departure *departure)
{
    char path[PATH_MAX];
    struct stat mark;
    struct stat output;
    sp_rank_path(path, departure->folder->shared, departure->rank, SP_MARK_WRITTEN);
    if (stat(path, &mark) < 0 || stat(departure->folder->options.output, &output) < 0)
        return false;
    return output.st_ctim.tv_sec == mark.st_ctim.tv_sec
               ? output.st_ctim.tv_nsec > mark.st_ctim.tv_nsec
               : output.st_ctim.tv_sec > mark.st_ctim.tv_sec;
}

static int finish_run(struct sp_departure *departure)
{
    const struct sp_run_folder *folder = departure->folder;
    bool is_written = was_written(departure);
    bool is_late = is_written && sp_run_has_mark(folder, SP_MARK_LATE);
    if (is_written && !is_late && !output_changed_since_write(departure)) {
        sp_run_folder_remove(folder);
        return 0;
    }
    if (merge(departure, departure->quiet || is_written, false) < 0) {
        sp_warn("the profile may not have been %s; its journals are kept for: scope-merge %s",
                is_written ? "brought up to date" : "written", folder->options.output);
        return -1;
    }
    if (is_late && !departure->quiet)
        sp_warn("added what came after MPI_Finalize to %s", departure->file);
    return 0;
}

/* Succeeds for one rank of the run. */
static bool is_first_to_fail(const struct sp_departure *departure)
{
    char rank[16];
    snprintf(rank, sizeof rank, "%d", departure->rank);
    return sp_run_publish(departure->folder, FIRST_FAILURE, rank) == 0;
}

int sp_first_failed_rank(const struct sp_run_folder *folder)
{
    char text[16] = "";
    sp_run_read(folder, FIRST_FAILURE, text, sizeof text);
    long rank = strtol(text, NULL, 10);
    return rank > 0 && rank < folder->rank_count ? (int)rank : 0;
}

/* Once a rank has failed and exits, its launcher may kill the others, and none is the last. Ranks
 * often fail together, and then a moment is enough for the last one to write the file. Otherwise a
 * profile that is written already must learn of the failure now. */
static void linger(struct sp_departure *departure)
{
    enum { FOR_RANKS_MS = 300, FOR_MERGE_MS = 3000 };
    const struct sp_run_folder *folder = departure->folder;
    int waited_ms = 0;
    for (; waited_ms < FOR_MERGE_MS; waited_ms += PAUSE_MS) {
        if (!sp_manifest_exists(folder))
            return;
        if (waited_ms >= FOR_RANKS_MS && sp_ranks_left(folder, departure->rank) < 0)
            break;
        sp_sleep_ms(PAUSE_MS);
    }
    if (!was_written(departure)) {
        if (!departure->quiet && is_first_to_fail(departure))
            sp_warn("rank %d has failed; if the job ends without a profile, run: scope-merge %s",
                    departure->rank, folder->options.output);
    } else if (waited_ms < FOR_MERGE_MS && is_first_to_fail(departure)) {
        merge(departure, true, true);
        sp_run_mark(folder, SP_MARK_MERGED); /* also after a failure, which no wait would mend */
    } else {
        for (; waited_ms < FOR_MERGE_MS && sp_manifest_exists(folder) &&
               !sp_run_has_mark(folder, SP_MARK_MERGED);
             waited_ms += PAUSE_MS)
            sp_sleep_ms(PAUSE_MS);
    }
}

/* Any rank may yet record something, and then all journals are needed. So they go only once the
 * last rank has left, which in a large job would take long to remove them alone. */
static void help_to_remove(const struct sp_departure *departure)
{
    enum { LARGE_JOB = 64, LOOKS = 16, RANKS_PER_MS = 128 };
    const struct sp_run_folder *folder = departure->folder;
    if (folder->rank_count <= LARGE_JOB || sp_run_has_mark(folder, SP_MARK_LATE) ||
        !was_written(departure))
        return;
    for (int look = 0; look < LOOKS && sp_rank_has_mark(folder, departure->rank, ""); look++)
        sp_sleep_ms(5 + folder->rank_count / RANKS_PER_MS);
    sp_run_folder_help_to_remove(folder, departure->rank);
}

/* Ranks that leave together all see the same count; one that comes late sees a higher one. */
static bool wins_election(const struct sp_run_folder *folder, int left)
{
    char election[32];
    snprintf(election, sizeof election, SP_MARK_CLAIM "merge-%d", left);
    if (sp_run_has_mark(folder, election) ||
        (sp_run_mark(folder, election) < 0 && (errno == EEXIST || errno == ENOENT)))
        return false;
    return sp_manifest_exists(folder);
}

int sp_depart(struct sp_departure *departure)
{
    const struct sp_run_folder *folder = departure->folder;
    int result = sp_run_folder_stage(folder, departure->rank);
    if (result == 0)
        sp_run_folder_remove_local(folder, departure->rank);
    else
        sp_warn("rank %d cannot copy its journals (%m); they stay in %s", departure->rank,
                folder->local);
    if (departure->has_failed && was_written(departure))
        sp_run_mark(folder, SP_MARK_LATE);
    bool is_repeat = sp_rank_mark(folder, departure->rank, SP_MARK_LEFT) < 0;
    if (is_repeat && errno != EEXIST) {
        if (errno != ENOENT)
            sp_warn("rank %d cannot write to %s: %m", departure->rank, folder->shared);
        return -1;
    }
    if (is_repeat)
        sp_run_mark(folder, SP_MARK_LATE);
    int left = wait_for_absent_ranks(departure);
    if (left <= 0 || (!wins_election(folder, left) && !is_repeat)) {
        if (departure->has_failed)
            linger(departure);
        else
            help_to_remove(departure);
        return result;
    }
    departure->ranks_left = left;
    return finish_run(departure) < 0 ? -1 : result;
}
