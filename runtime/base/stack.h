/* Runs our own work on a stack of its own, since an application's thread or fiber may have only a
 * few KiB left. Thread-safe and signal-safe; uses no heap. Calls may be nested. */
#ifndef SP_BASE_STACK_H
#define SP_BASE_STACK_H

#include <signal.h>
#include <stddef.h>

/* Sizes in bytes. The small one is for work with paths and options, the large one for work that
 * calls MPI, HDF5 or the loader. */
enum { SP_STACK_SMALL = 256 << 10, SP_STACK_LARGE = 2 << 20 };

/* Calls `work` on a new stack, and leaves errno as `work` did. Without address space for the stack
 * it fails, and `work` is not called; but one small stack is kept in reserve. */
int sp_stack_call(size_t size, void (*work)(void *context), void *context);

/* Enables the thread's signal stack again, after a return to it from another that had taken its
 * place. `before` is what the system call sigaltstack() gave before the switch. Signals must be
 * blocked. */
void sp_stack_restore_signal_stack(const stack_t *before);

#endif
