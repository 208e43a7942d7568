/* Finds the journals in a pack; see struct sp_pack_entry. Thread-safe. */
#ifndef SP_JOURNAL_PACK_H
#define SP_JOURNAL_PACK_H

#include "runtime/journal/format.h"

/* `name` is that of the file which the journal had. `header` is NULL if the entry is not whole, and
 * `name` too if not even its head is. The journal starts at `offset`. */
typedef void sp_pack_visitor(const char *name, const struct sp_journal_header *header,
                             uint64_t offset, void *context);

/* Visits the entries from `*cursor` on, and moves that to the end. A missing pack has none. */
void sp_pack_visit(const char *path, uint64_t *cursor, sp_pack_visitor *visit, void *context);

#endif
