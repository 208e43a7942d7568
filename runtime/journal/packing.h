/* Moves the journal of a process that has ended into the pack in its folder, without all that
 * readers do not use. Takes no lock and uses no heap, but needs a stack of SP_STACK_SMALL. */
#ifndef SP_JOURNAL_PACKING_H
#define SP_JOURNAL_PACKING_H

#include "runtime/journal/store.h"

/* The words of events and messages that are still in the journal's windows. */
uint64_t sp_packing_count_words(const struct sp_store *store);

/* The bytes of the pack that a mirror has not yet taken away. */
uint64_t sp_packing_backlog(const struct sp_store *store);

/* With a `note`, the windows are left out, and that says why. Fails for a large journal, which then
 * stays as it is. Nothing that is stored later reaches a file. */
int sp_packing_append(const struct sp_store *store, const char *note);

#endif
