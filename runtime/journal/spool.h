/* The appended half of a journal: the file of full event windows, made when the first one comes.
 * Not thread-safe; uses no heap. */
#ifndef SP_JOURNAL_SPOOL_H
#define SP_JOURNAL_SPOOL_H

#include <limits.h>
#include <stdint.h>

#include "runtime/base/descriptor.h"
#include "runtime/journal/format.h"

/* File systems take whole, aligned pieces fastest. A chunk of at most SP_SPOOL_WORDS leaves room in
 * its piece for the head of a filler. */
enum {
    SP_SPOOL_PIECE = 65536,
    SP_SPOOL_WORDS = (SP_SPOOL_PIECE - 2 * sizeof(struct sp_chunk)) / sizeof(uint64_t),
};

struct sp_spool {
    char path[PATH_MAX];
    struct sp_descriptor file;
    uint64_t size, filled; /* bytes in all, and in fillers */
};

/* Appends a window whose chunk has its lane, sequence and words set. */
int sp_spool_append(struct sp_spool *spool, struct sp_window_block *window);

/* The bytes of it that a mirror has not yet taken away. */
uint64_t sp_spool_backlog(const struct sp_spool *spool);

/* Puts the file back if someone removed it while we had it open. */
void sp_spool_restore(struct sp_spool *spool);

/* Sends the file to the file system, for readers on other nodes. */
void sp_spool_sync(const struct sp_spool *spool);

/* Frees disk space by cutting up to `bytes` off the end. */
void sp_spool_cut(struct sp_spool *spool, uint64_t bytes);

#endif
