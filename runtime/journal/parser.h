/* Makes a snapshot from a journal's file, which may be damaged, or still being written. Not
 * thread-safe. */
#ifndef SP_JOURNAL_PARSER_H
#define SP_JOURNAL_PARSER_H

#include "runtime/journal/snapshot.h"

enum sp_header_check { SP_HEADER_VALID, SP_HEADER_BLANK, SP_HEADER_NEWER, SP_HEADER_DAMAGED };

/* BLANK means that the process has not written it yet, or died before it did. */
enum sp_header_check sp_snapshot_read_header(int fd, struct sp_journal_header *header);
enum sp_header_check sp_snapshot_check_header(const struct sp_journal_header *header);

/* Reads the journal whose valid header is in the zeroed snapshot. Fails for lack of memory. */
int sp_snapshot_read(struct sp_snapshot *snapshot, int fd, bool with_windows, struct sp_pool *kept);

#endif
