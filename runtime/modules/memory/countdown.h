/* The calling thread's countdown, as allocations.h describes it. Signal-safe. */
#ifndef SP_MEMORY_COUNTDOWN_H
#define SP_MEMORY_COUNTDOWN_H

#include "runtime/base/compiler.h"
#include "runtime/modules/memory/allocations.h"

extern SP_FAST_TLS int64_t sp_allocation_countdown;

/* The thread's allocations are not counted until the result is put back. */
int64_t sp_allocations_hide(void);
void sp_allocations_reveal(int64_t countdown);

#endif
