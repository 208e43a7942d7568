#include "runtime/modules/memory/draw.h"

#include "runtime/base/times.h"
#include "runtime/journal/format.h"
#include "runtime/modules/memory/allocations.h"

/* Each sample is a debt that SAMPLE_PERIOD_NS pays off. Past FREE_SAMPLES, the interval doubles
 * with every SAMPLES_PER_DOUBLING, so it settles where samples come once in a period. */
enum {
    SAMPLE_PERIOD_NS = 2500000,
    FREE_SAMPLES = 1024,
    SAMPLES_PER_DOUBLING = 384,
    MOST_DOUBLINGS = 10,
    MOST_DEBT = FREE_SAMPLES + (MOST_DOUBLINGS + 1) * SAMPLES_PER_DOUBLING,
    REST_NS = 1000000000, /* without a sample; it pays even if the process slept */
    LIVE_SAMPLES = 1 << 14,
};

/* As of the last sample. Threads may lose each other's updates, which makes a few samples free. */
static struct {
    _Atomic int64_t debt_ns, wall_ns, cpu_ns;
} budget;

SP_FAST_TLS int64_t sp_allocation_countdown;

static SP_FAST_TLS struct {
    uint64_t random;
    uint64_t length; /* of the stretch that the countdown ends in; 0 before the first */
    uint64_t rest;   /* from the drawn byte to its end */
} stretch;

/* SplitMix64. */
static uint64_t next_random(void)
{
    uint64_t bits = stretch.random += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

void sp_draw_restart(void)
{
    budget.debt_ns = 0;
    if (!sp_allocations_were_hidden(sp_allocation_countdown)) {
        stretch.length = stretch.rest = 0;
        sp_allocation_countdown = 0;
    }
}

static uint64_t choose_interval(int64_t debt, uint64_t live_bytes)
{
    int64_t doublings = debt > FREE_SAMPLES ? (debt - FREE_SAMPLES) / SAMPLES_PER_DOUBLING : 0;
    while ((uint64_t)SP_LEAST_INTERVAL << doublings < live_bytes / LIVE_SAMPLES)
        doublings++;
    return (uint64_t)SP_LEAST_INTERVAL << (doublings < MOST_DOUBLINGS ? doublings : MOST_DOUBLINGS);
}

/* Returns the distance from the last drawn byte to the next. */
static int64_t start_stretch(uint64_t length)
{
    uint64_t offset = next_random() % length;
    uint64_t distance = stretch.rest + offset;
    stretch.length = length;
    stretch.rest = length - offset;
    return (int64_t)distance;
}

static int64_t within(int64_t value, int64_t least, int64_t most)
{
    return value < least ? least : value > most ? most : value;
}

/* Only time on a CPU pays, so that a crowded node is not slowed more; and only that of one CPU,
 * since all threads share the lock of the samples. */
static void charge_sample(int64_t debt_ns, int64_t now_ns)
{
    int64_t cpu_ns = sp_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    int64_t paid_ns =
        within(cpu_ns - budget.cpu_ns, 0, within(now_ns - budget.wall_ns, 0, REST_NS));
    budget.debt_ns =
        within(debt_ns - paid_ns, 0, (int64_t)MOST_DEBT * SAMPLE_PERIOD_NS) + SAMPLE_PERIOD_NS;
    budget.wall_ns = now_ns;
    budget.cpu_ns = cpu_ns;
}

/* Large blocks of a size that is seldom asked for stay exact, however many others there are. */
static bool is_rare(size_t size, int64_t now_ns)
{
    enum { RARE_BYTES = 256 << 10, FREE_BLOCKS = 256, BLOCK_PERIOD_NS = 50000000 };
    static _Atomic int64_t paid_off_ns[SP_SIZE_CLASSES];
    if (size < RARE_BYTES)
        return false;
    _Atomic int64_t *paid_off = &paid_off_ns[sp_size_class(size)];
    int64_t debt_ns = within(*paid_off - now_ns, 0, INT64_MAX);
    if (debt_ns >= (int64_t)FREE_BLOCKS * BLOCK_PERIOD_NS)
        return false;
    *paid_off = now_ns + debt_ns + BLOCK_PERIOD_NS;
    return true;
}

struct sp_draw sp_draw(size_t size, int64_t *countdown, uint64_t live_bytes)
{
    int64_t now = sp_clock_ns(CLOCK_MONOTONIC);
    int64_t rested_ns = now - budget.wall_ns;
    int64_t debt_ns = budget.debt_ns - (rested_ns > REST_NS ? rested_ns : 0);
    struct sp_draw draw = {.interval = choose_interval(debt_ns / SAMPLE_PERIOD_NS, live_bytes)};
    if (stretch.length == 0) {
        stretch.random = (uint64_t)now ^ (uintptr_t)&stretch << 20;
        *countdown = start_stretch(draw.interval);
    }
    if (size >= draw.interval || is_rare(size, now)) {
        draw.bytes = size;
    } else {
        for (*countdown -= (int64_t)size; *countdown < 0;) {
            draw.bytes += stretch.length;
            *countdown += start_stretch(draw.interval);
        }
    }
    if (draw.bytes > 0)
        charge_sample(debt_ns, now);
    return draw;
}
