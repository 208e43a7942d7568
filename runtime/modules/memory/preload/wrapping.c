#include "runtime/modules/memory/preload/wrapping.h"

_Atomic uint64_t sp_filter[SP_FILTER_BITS / 64];
SP_FAST_TLS int64_t sp_own_countdown;
uintptr_t sp_countdown_distance;

static void ignore_mapping(void *start, size_t size, bool may_be_pool, int64_t countdown)
{
    (void)start, (void)size, (void)may_be_pool;
    sp_reveal(sp_allocations_were_hidden(countdown) ? countdown : SP_LEAST_INTERVAL);
}

static void *ignore_block(void *block, size_t size, int64_t countdown)
{
    ignore_mapping(block, size, false, countdown);
    return block;
}

static void ignore_freeing(const void *block, struct sp_holdings *taken)
{
    (void)block, (void)taken;
}

static void ignore_unmapping(const void *start, size_t size, struct sp_holdings *taken)
{
    (void)start, (void)size, (void)taken;
}

static void ignore_keeping(const void *start, size_t mapped_size, const struct sp_holdings *taken)
{
    (void)start, (void)mapped_size, (void)taken;
}

struct sp_memory_hooks sp_hooks = {ignore_block, ignore_mapping, ignore_freeing, ignore_unmapping,
                                   ignore_keeping};

void sp_wrapping_connect(const struct sp_memory_hooks *hooks, const int64_t *countdown)
{
    sp_countdown_distance = (uintptr_t)countdown - (uintptr_t)&sp_own_countdown;
    atomic_thread_fence(memory_order_release);
    sp_hooks = *hooks;
}
