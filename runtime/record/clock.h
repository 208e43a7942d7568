/* The recorder's clock: the CPU's cycle counter where the kernel trusts it as its own clock source,
 * else CLOCK_MONOTONIC. Readers turn ticks into nanoseconds. Thread-safe once chosen. */
#ifndef SP_RECORD_CLOCK_H
#define SP_RECORD_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

#include "runtime/base/compiler.h"
#include "runtime/base/options.h"
#include "runtime/base/times.h"
#include "runtime/journal/format.h"

/* Chooses the clock for the whole process. Only the first call counts. */
void sp_clock_choose(enum sp_clock_choice choice);

extern SP_PRIVATE bool sp_clock_is_cycles;

/* Only meaningful if sp_clock_is_cycles. */
static inline uint64_t sp_clock_cycles(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
    return 0;
#endif
}

static inline uint64_t sp_clock_ticks(void)
{
    return sp_clock_is_cycles ? sp_clock_cycles() : (uint64_t)sp_clock_ns(CLOCK_MONOTONIC);
}

/* Stores the present on both clocks, in one instruction. */
void sp_clock_mark(struct sp_clock_point *point);

/* The wall clock minus the monotonic clock. */
int64_t sp_clock_wall_offset(void);

const char *sp_clock_name(void);

#endif
