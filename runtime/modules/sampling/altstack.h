/* An alternate signal stack for each sampled thread. Without one the kernel writes a signal's frame
 * below the stack pointer, which some generated code points into the heap, and where a fiber may
 * have no room. A thread keeps the application's alternate stack if that is fit for samples too.
 * Thread-safe and signal-safe, except where noted. */
#ifndef SP_SAMPLING_ALTSTACK_H
#define SP_SAMPLING_ALTSTACK_H

#include <signal.h>
#include <stdbool.h>
#include <ucontext.h>

#include "runtime/base/compiler.h"

/* Comes before sp_altstack_ensure(). Neither thread-safe nor signal-safe. */
void sp_altstack_prepare(void);

/* Gives the calling thread a stack, if it needs one. Fails for lack of address space. */
int sp_altstack_ensure(void);

/* The same from a signal handler. It takes effect when the handler returns. */
void sp_altstack_ensure_on_return(ucontext_t *interrupted);

/* In place of sigaltstack(). The application sees only the stacks that it has set itself. */
SP_PRIVATE int sp_hook_sigaltstack(const stack_t *wanted, stack_t *old);

#endif
