/* Walks the calling thread's native stack. Thread-safe. */
#ifndef SP_STACKS_NATIVE_H
#define SP_STACKS_NATIVE_H

#include <ucontext.h>

#include "runtime/base/error.h"
#include "runtime/stacks/binaries.h"

struct sp_native_frame {
    const struct sp_binary *binary;
    uintptr_t address;   /* inside the instruction that runs, or the call */
    uintptr_t frame_end; /* its locals lie below this address, and its caller's do not */
};

/* Loads the unwind plugin, once. */
int sp_native_prepare(struct sp_error *error);

/* Stores the innermost frames first, and returns their number. Signal-safe, but not reentrant. */
size_t sp_native_walk(struct sp_peeker *peeker, const ucontext_t *context,
                      struct sp_native_frame *frames, size_t capacity);

/* Whether the signal came as a system call returned. */
bool sp_native_was_in_system_call(const ucontext_t *context);

#endif
