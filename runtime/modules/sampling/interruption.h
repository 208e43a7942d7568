/* Whether a waiting system call is restarted depends on the first signal that the kernel delivers.
 * If a timer ran out as the wait began, that is the sampler's and not the one that ended the wait.
 */
#ifndef SP_SAMPLING_INTERRUPTION_H
#define SP_SAMPLING_INTERRUPTION_H

#include <stdint.h>
#include <ucontext.h>

/* Has the call fail with EINTR if the application's next handler would have. For a signal handler
 * that blocks all other signals. */
void sp_interruption_keep(ucontext_t *interrupted);

/* Has a futex wait that failed with EINTR start again, if it returns to `return_address`. */
void sp_interruption_restart_futex(ucontext_t *interrupted, uintptr_t return_address);

#endif
