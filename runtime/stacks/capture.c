#include "runtime/stacks/capture.h"

struct joining {
    struct sp_capture *capture;
    const struct sp_binary *interpreter;
    const struct sp_native_frame *next, *end;
};

/* Adds the frames of what the interpreter called, up to `end`. The C library and the profiler count
 * only as part of other native code. Returns whether there was any. */
static bool add_native(struct joining *joining, const struct sp_native_frame *end)
{
    struct sp_capture *capture = joining->capture;
    size_t before = capture->count;
    size_t kept = before;
    for (; joining->next < end; joining->next++) {
        const struct sp_binary *binary = joining->next->binary;
        if (binary == joining->interpreter) {
            capture->count = kept;
            continue;
        }
        capture->frames[capture->count++] = (struct sp_joined_frame){.native = joining->next};
        if (binary->role == SP_BINARY_OTHER)
            kept = capture->count;
    }
    capture->count = kept;
    return kept > before;
}

/* The frame that holds the anchor. If the stack is cut short, the end of those that are known. */
static const struct sp_native_frame *find_anchor(const struct joining *joining, uintptr_t anchor)
{
    const struct sp_native_frame *frame = joining->next;
    while (frame < joining->end && frame->frame_end <= anchor)
        frame++;
    return frame;
}

/* They are no part of the program, and would make Python's allocations native time. */
static size_t drop_wrappers(struct sp_native_frame *frames, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (frames[i].binary->role != SP_BINARY_WRAPPERS)
            frames[kept++] = frames[i];
    return kept;
}

void sp_capture_take(struct sp_capture *capture, const ucontext_t *context, bool hides_profiler)
{
    struct sp_peeker *peeker = &capture->peeker;
    *peeker = (struct sp_peeker){0};
    size_t native_count = sp_native_walk(peeker, context, capture->native, SP_CAPTURE_DEPTH);
    native_count = drop_wrappers(capture->native, native_count);
    size_t python_count = sp_python_walk(peeker, capture->python, SP_CAPTURE_DEPTH);
    struct joining joining = {capture, NULL, capture->native, capture->native + native_count};
    /* The first is swapcontext(). */
    while (hides_profiler && joining.next < joining.end &&
           (joining.next == capture->native || joining.next->binary->role == SP_BINARY_PROFILER))
        joining.next++;
    capture->count = 0;
    capture->is_in_python = false;
    if (python_count == 0) {
        while (joining.next < joining.end)
            capture->frames[capture->count++] = (struct sp_joined_frame){.native = joining.next++};
        return;
    }
    joining.interpreter = sp_binary_at(peeker, sp_python_address());
    for (size_t i = 0; i < python_count; i++) {
        bool has_native = add_native(&joining, find_anchor(&joining, capture->python[i].anchor));
        capture->is_in_python |= i == 0 && !has_native;
        capture->frames[capture->count++] = (struct sp_joined_frame){.python = &capture->python[i]};
    }
    add_native(&joining, joining.end);
}
