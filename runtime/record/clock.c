#include "runtime/record/clock.h"

#include <string.h>

#include "runtime/base/files.h"

#if defined(__x86_64__)
#define CYCLE_SOURCE "tsc"
#elif defined(__aarch64__)
#define CYCLE_SOURCE "arch_sys_counter"
#else
#define CYCLE_SOURCE "none"
#endif

bool sp_clock_is_cycles;

void sp_clock_choose(enum sp_clock_choice choice)
{
    static bool chosen;
    if (chosen)
        return;
    chosen = true;
    char source[32];
    sp_read_text("/sys/devices/system/clocksource/clocksource0/current_clocksource", source,
                 sizeof source);
    sp_clock_is_cycles = choice == SP_CLOCK_AUTO && strcmp(source, CYCLE_SOURCE "\n") == 0;
}

/* The tightest of a few tries, since the thread may be interrupted in one. */
static sp_pair read_both_clocks(void)
{
    sp_pair best = {0, 0};
    uint64_t best_width = UINT64_MAX;
    for (int attempt = 0; attempt < 3; attempt++) {
        uint64_t before = sp_clock_cycles();
        uint64_t ns = (uint64_t)sp_clock_ns(CLOCK_MONOTONIC);
        uint64_t width = sp_clock_cycles() - before;
        if (!sp_clock_is_cycles)
            return (sp_pair){ns, ns};
        if (width < best_width) {
            best_width = width;
            best = (sp_pair){before + width / 2, ns};
        }
    }
    return best;
}

void sp_clock_mark(struct sp_clock_point *point)
{
    *(volatile sp_pair *)point = read_both_clocks();
}

int64_t sp_clock_wall_offset(void)
{
    /* An interruption between the two readings makes the difference smaller. */
    int64_t largest = INT64_MIN;
    for (int attempt = 0; attempt < 3; attempt++) {
        int64_t wall_ns = sp_clock_ns(CLOCK_REALTIME);
        int64_t offset = wall_ns - sp_clock_ns(CLOCK_MONOTONIC);
        largest = offset > largest ? offset : largest;
    }
    return largest;
}

const char *sp_clock_name(void)
{
    return sp_clock_is_cycles ? CYCLE_SOURCE : "monotonic";
}
