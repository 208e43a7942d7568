/* Looks at the headers of the journals in a rank's folder. Thread-safe; uses no heap. */
#ifndef SP_JOURNAL_HEADERS_H
#define SP_JOURNAL_HEADERS_H

#include <stdbool.h>

#include "runtime/journal/format.h"

typedef int sp_header_visitor(const struct sp_journal_header *header, const char *path,
                              void *context);

/* Calls `visit` for each journal, until it returns non-zero, which is returned. */
int sp_headers_visit(const char *folder, sp_header_visitor *visit, void *context);

/* Whether a process other than this one is alive, whose journal there has one of the `flags` (enum
 * sp_journal_flags) and is not past `last_state`. */
bool sp_headers_show_other_process(const char *folder, unsigned flags,
                                   enum sp_journal_state last_state);

/* Whether another process that counts for the profile is still recording there. */
bool sp_headers_show_work(const char *folder);

#endif
