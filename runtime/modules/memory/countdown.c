#include "runtime/modules/memory/countdown.h"

SP_FAST_TLS int64_t sp_allocation_countdown;

int64_t sp_allocations_hide(void)
{
    int64_t countdown = sp_allocation_countdown;
    sp_allocation_countdown = SP_HIDDEN;
    return countdown;
}

void sp_allocations_reveal(int64_t countdown)
{
    sp_allocation_countdown = countdown;
}
