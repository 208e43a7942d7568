/* Chooses the allocations that are sampled. Thread-safe, without lock or heap.
 *
 * A thread's allocated bytes are cut into stretches, and one byte of each is drawn at random. The
 * allocation that has it stands for the whole stretch, so sums are unbiased, and they scatter less
 * than with independent draws. An allocation that is as long as a stretch stands for itself. */
#ifndef SP_MEMORY_DRAW_H
#define SP_MEMORY_DRAW_H

#include <stddef.h>
#include <stdint.h>

#include "runtime/base/compiler.h"

/* The calling thread's countdown, as allocations.h describes it. */
extern SP_FAST_TLS int64_t sp_allocation_countdown;

struct sp_draw {
    uint64_t bytes;    /* that the allocation stands for; 0 if it is not sampled */
    uint64_t interval; /* the length of a stretch at present */
};

/* Moves the thread's `countdown` past an allocation. Stretches get longer while samples come too
 * fast to be cheap, and as `live_bytes` grows, which bounds the number of live samples. */
struct sp_draw sp_draw(size_t size, int64_t *countdown, uint64_t live_bytes);

/* For a new recording: the stretches are short again, and a forked child stops repeating its
 * parent's draws. The calling thread's allocations must not be hidden, or it keeps its stretch. */
void sp_draw_restart(void);

#endif
