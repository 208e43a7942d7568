/* Finds a rank's journals, and tells from their headers what part each has in the rank. Not
 * thread-safe. */
#ifndef SP_JOURNAL_PROGRAMS_H
#define SP_JOURNAL_PROGRAMS_H

#include "runtime/journal/replay.h"
#include "runtime/run/layout.h"

/* One program that one of the rank's processes ran. */
struct sp_program {
    struct sp_journal_header header;
    const char *path;
    uint64_t offset; /* in the pack, or 0 for a file of its own */
    const char *events_file;
    bool is_changing, is_running, may_change;
    struct sp_role role;
};

/* Returns `*count` of them by their start, in the rank's pool. Their roles lack `events_file` and
 * `alignment`. A journal that cannot be read marks the rank as damaged. */
struct sp_program *sp_programs_find(const struct sp_run_folder *folder, struct sp_rank *rank,
                                    bool has_left, size_t *count);

/* For a journal whose file has gone since: makes it stand for its entry in the pack, if any. */
void sp_program_follow(struct sp_program *journal, const struct sp_run_folder *folder,
                       struct sp_rank *rank);

#endif
