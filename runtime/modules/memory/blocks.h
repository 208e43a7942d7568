/* The sampled blocks that are live, of all runs, by address. Thread-safe, uses no heap, and is
 * whole at every instant, so a forked child can go on with it. */
#ifndef SP_MEMORY_BLOCKS_H
#define SP_MEMORY_BLOCKS_H

#include "runtime/modules/memory/allocations.h"

/* Comes before the rest. They keep these SP_FILTER_BITS bits up to date. */
void sp_blocks_use_filter(_Atomic uint64_t *bits);

/* Fails for lack of memory. */
int sp_blocks_add(uintptr_t address, struct sp_holding holding);

/* Removes the book's holding at this address, and returns false if it has none. */
bool sp_blocks_take(uintptr_t address, uint32_t book, struct sp_holding *holding);

/* Takes no lock. Unlike the filter it is rarely wrong, so an address that is freed over and over
 * stays cheap even if it shares a bit with a sample. */
bool sp_blocks_may_have(uintptr_t address);

/* Removes those of the book's holdings for which `is_gone` says so; with NULL, all. */
typedef bool sp_block_test(uintptr_t address, const struct sp_holding *holding, void *context);
void sp_blocks_drop(uint32_t book, sp_block_test *is_gone, void *context);

#endif
