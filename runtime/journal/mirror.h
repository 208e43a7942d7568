/* Copies a rank's files from its folder on the node to its folder beside the output, while its
 * processes go on writing. What is only ever appended to is moved, so that it does not pile up on
 * the node. Thread-safe, and several processes take turns; uses no heap. */
#ifndef SP_JOURNAL_MIRROR_H
#define SP_JOURNAL_MIRROR_H

#include <stdint.h>

/* A process's timeline stops when this much of it waits on the node. */
enum { SP_MIRROR_BACKLOG = 8 << 20 };
#define SP_NOTE_BACKLOG                                                                            \
    "the timeline stopped because its copying to the output's file system did not keep up; "       \
    "statistics stay exact"

enum sp_mirror_parts {
    SP_MIRROR_BULK, /* only the appended files that have much waiting */
    SP_MIRROR_LOGS, /* all appended files */
    SP_MIRROR_ALL,
};

/* What earlier passes have copied, so that an idle rank costs the file server nothing. Starts as
 * zeros. */
struct sp_mirror_cache {
    struct {
        uint64_t name, content;
    } files[1024];
};

/* Returns how many files it brought up to date, or -1 if one failed. `cache` may be NULL. */
int sp_mirror(const char *from, const char *to, enum sp_mirror_parts parts,
              struct sp_mirror_cache *cache);

#endif
