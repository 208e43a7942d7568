/* One stack, with Python's frames in the place of the interpreter's. Signal-safe. */
#ifndef SP_STACKS_CAPTURE_H
#define SP_STACKS_CAPTURE_H

#include "runtime/stacks/ledger.h"

enum { SP_CAPTURE_DEPTH = 512 }; /* of each kind; a deeper stack loses its outer frames */

struct sp_capture {
    struct sp_peeker peeker;
    bool is_in_python;
    size_t count;
    struct sp_joined_frame frames[2 * SP_CAPTURE_DEPTH]; /* innermost first */
    struct sp_native_frame native[SP_CAPTURE_DEPTH];
    struct sp_python_frame python[SP_CAPTURE_DEPTH];
};

/* `context` is the calling thread's. With `hides_profiler`, its innermost frames are left out. */
void sp_capture_take(struct sp_capture *capture, const ucontext_t *context, bool hides_profiler);

#endif
