#include "runtime/memory/draw.h"

#include "runtime/memory/allocations.h"
#include "runtime/record/channels.h"
#include "runtime/record/clock.h"

/* Each sample is a debt that SAMPLE_PERIOD_NS pays off. Past FREE_SAMPLES, the interval doubles
 * with every SAMPLES_PER_DOUBLING, so it settles where samples come once in a period. */
enum {
    SAMPLE_PERIOD_NS = 1000000,
    FREE_SAMPLES = 1536,
    SAMPLES_PER_DOUBLING = 512,
    MOST_DOUBLINGS = 10,
    MOST_DEBT = FREE_SAMPLES + (MOST_DOUBLINGS + 1) * SAMPLES_PER_DOUBLING,
    LIVE_SAMPLES = 1 << 14,
};

static _Atomic int64_t paid_off_ns;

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
    paid_off_ns = 0;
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

struct sp_draw sp_draw(size_t size, int64_t *countdown, uint64_t live_bytes)
{
    int64_t now = sp_clock_ns(CLOCK_MONOTONIC);
    int64_t until = atomic_load_explicit(&paid_off_ns, memory_order_relaxed);
    until = until > now ? until : now;
    int64_t debt = (until - now) / SAMPLE_PERIOD_NS;
    struct sp_draw draw = {.interval = choose_interval(debt, live_bytes)};
    if (stretch.length == 0) {
        stretch.random = (uint64_t)now ^ (uintptr_t)&stretch << 20;
        *countdown = start_stretch(draw.interval);
    }
    if (size >= draw.interval) {
        draw.bytes = size;
    } else {
        for (*countdown -= (int64_t)size; *countdown < 0;) {
            draw.bytes += stretch.length;
            *countdown += start_stretch(draw.interval);
        }
    }
    /* Threads may lose each other's updates, which only makes a few samples free. */
    if (draw.bytes > 0 && debt < MOST_DEBT)
        atomic_store_explicit(&paid_off_ns, until + SAMPLE_PERIOD_NS, memory_order_relaxed);
    return draw;
}
