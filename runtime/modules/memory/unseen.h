/* Finds memory that was given back by a call which no wrapper saw, such as a raw munmap(). It would
 * look like a leak. For visitors of stacks/stacks.h. */
#ifndef SP_MEMORY_UNSEEN_H
#define SP_MEMORY_UNSEEN_H

#include "runtime/modules/memory/book.h"

/* Releases the book's blocks and mappings whose pages are gone. Unless `is_last`, it looks only if
 * the address space has shrunk, and takes at most a hundredth of the time. */
void sp_unseen_frees_find(struct sp_book *book, bool is_last);

#endif
