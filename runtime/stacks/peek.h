/* Reads memory that may not be there: a signal can catch any pointer half changed. Signal-safe. */
#ifndef SP_STACKS_PEEK_H
#define SP_STACKS_PEEK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Remembers the pages that were readable, so zero it for each capture. */
struct sp_peeker {
    uintptr_t pages[64];
};

/* Returns the address as a pointer if all the bytes can be read, else NULL. */
const void *sp_peek(struct sp_peeker *peeker, uintptr_t address, size_t size);

/* Both return 0 if it cannot be read. */
uintptr_t sp_peek_word(struct sp_peeker *peeker, uintptr_t address);
uint32_t sp_peek_number(struct sp_peeker *peeker, uintptr_t address);

#endif
