/* The one flag for the profiler's own work. While a thread has it set, no wrapper records the
 * thread's MPI calls, file calls or allocations. Set it wherever we open, write, allocate or use
 * MPI for ourselves. Not installed. Thread-safe and signal-safe, and scopes may be nested.
 *
 * The library holds the flag. Our preload, MPI wrappers and Python extension reach it through
 * internal/link.h. */
#ifndef SP_OWN_WORK_H
#define SP_OWN_WORK_H

#include <stdalign.h>
#include <stdbool.h>

#include "runtime/base/compiler.h"
#include "runtime/wrapped_calls.h"

struct sp_thread_flags {
    alignas(8) bool own_work;
    /* Own work sets all of these too, so that a wrapped call has only one byte to test. */
    bool is_in_call[SP_CALL_CLASSES];
};

/* The calling thread's flags. Only the library can name them. */
extern SP_PRIVATE SP_FAST_TLS struct sp_thread_flags sp_thread_flags;

/* What the thread was doing before its own work. */
struct sp_own_work {
    struct sp_thread_flags flags;
    int saved_errno, cancel_state;
};

/* Between these two, the flag is set, and the thread cannot be cancelled while it holds one of our
 * locks. The second restores errno. */
SP_PRIVATE struct sp_own_work sp_own_work_begin(void);
SP_PRIVATE void sp_own_work_end(const struct sp_own_work *work);

/* The rest of the enclosing block is the profiler's own work. */
#define SP_OWN_WORK_SCOPE                                                                          \
    struct sp_own_work own_work __attribute__((cleanup(sp_own_work_end), unused)) =                \
        sp_own_work_begin()

#endif
