#include "runtime/memory/countdown.h"

_Thread_local int64_t sp_allocation_countdown __attribute__((tls_model("initial-exec")));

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
