#include "runtime/modules/gpu/calls.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/modules/gpu/timers.h"
#include "runtime/own_work.h"
#include "runtime/record/regions.h"
#include "runtime/record/tables.h"
#include "runtime/scope_profiler.h"

/* Where a call's time goes. */
struct target {
    struct sp_recording *recording; /* a reference */
    union sp_cell path, start;
};

struct sp_gpu_call {
    struct sp_gpu_span span;          /* first, so that settle() can find the call */
    const struct sp_gpu_timer *timer; /* NULL once it has ended, or if it is not timed */
    enum sp_gpu_cause cause;          /* of its start */
    atomic_int references;            /* of frames, and the timer's */
    unsigned modes, forks;
    bool has_range, overlaps;
    uint64_t range;
    int target_count, capacity;
    struct target targets[];
};

static SP_FAST_TLS void *named_stream;
/* A timer may run code that has regions of its own. */
static SP_FAST_TLS bool is_in_timer;
/* Tells the calls that a forked child has inherited. */
static unsigned forks;

int sp_begin_on_stream(int region, void *stream)
{
    named_stream = stream;
    int status = sp_begin(region);
    named_stream = NULL;
    return status;
}

void sp_gpu_calls_forked(void)
{
    forks++;
}

void sp_gpu_count_cause(struct sp_recording *recording, int cause)
{
    sp_table_add(recording, &sp_gpu_causes, (union sp_cell[]){{cause}, {1}});
}

static void count_cause(const struct sp_gpu_call *call, int cause)
{
    for (int i = 0; i < call->target_count; i++)
        sp_gpu_count_cause(call->targets[i].recording, cause);
}

static void end_range(struct sp_gpu_call *call)
{
    if (call->has_range)
        sp_gpu_plugin()->end_range(call->range, call->overlaps);
    call->has_range = false;
}

static void release(struct sp_gpu_call *call)
{
    if (!call || --call->references > 0)
        return;
    if (call->forks == forks) {
        end_range(call);
        if (call->timer && call->cause == SP_GPU_MEASURED) {
            call->timer->cancel(&call->span);
            count_cause(call, SP_GPU_CUT_SHORT);
        }
    }
    for (int i = 0; i < call->target_count; i++)
        sp_recording_release(call->targets[i].recording);
    free(call);
}

static void settle(struct sp_gpu_span *span, enum sp_gpu_cause cause, int64_t gpu_ns)
{
    struct sp_gpu_call *call = (struct sp_gpu_call *)span;
    for (int i = 0; cause == SP_GPU_MEASURED && i < call->target_count; i++) {
        const struct target *to = &call->targets[i];
        union sp_cell stats[] = {to->path, {span->device}, {1}, {gpu_ns}, {gpu_ns}, {gpu_ns}};
        union sp_cell event[] = {to->path, to->start, {gpu_ns}, {span->device}};
        sp_table_add(to->recording, &sp_gpu_stats, stats);
        sp_table_add(to->recording, &sp_gpu_events, event);
    }
    if (cause != SP_GPU_MEASURED)
        count_cause(call, cause);
    count_cause(call, SP_GPU_SETTLED);
    release(call);
}

static struct sp_gpu_call *create(const struct sp_route *route, int region)
{
    unsigned modes = 0;
    bool is_in_task = false;
    for (int i = 0; i < route->count; i++) {
        struct sp_lane *lane = route->lanes[i];
        if (lane->recording->hook_modes && sp_lane_would_record(lane, region))
            modes |= lane->recording->hook_modes;
        is_in_task |= lane->task_flags != 0;
    }
    struct sp_gpu_call *call =
        modes ? malloc(sizeof *call + (size_t)route->count * sizeof *call->targets) : NULL;
    if (!call)
        return NULL;
    *call = (struct sp_gpu_call){.span = {.stream = named_stream, .settle = settle, .device = -1},
                                 .timer = modes & SP_GPU_TIMES ? sp_gpu_timer() : NULL,
                                 .references = 1,
                                 .modes = modes,
                                 .forks = forks,
                                 .has_range = modes & SP_GPU_RANGES,
                                 .overlaps = is_in_task,
                                 .capacity = route->count};
    return call;
}

static void *begin(const struct sp_route *route, int region)
{
    if (is_in_timer)
        return NULL;
    SP_OWN_WORK_SCOPE;
    is_in_timer = true;
    struct sp_gpu_call *call = create(route, region);
    if (call && call->has_range)
        call->range = sp_gpu_plugin()->begin_range(sp_regions_get(region)->name, call->overlaps);
    if (call && call->timer)
        call->cause = call->timer->start(&call->span);
    is_in_timer = false;
    return call;
}

static struct sp_gpu_call *call_of(const struct sp_lane *lane, const struct sp_frame *frame)
{
    size_t depth = (size_t)(frame - lane->frames);
    return depth < lane->hooked_capacity ? lane->hooked_calls[depth] : NULL;
}

static void close_top(struct sp_lane *lane)
{
    struct sp_gpu_call *call = call_of(lane, lane->top);
    if (!call)
        return;
    lane->hooked_calls[lane->top - lane->frames] = NULL;
    SP_OWN_WORK_SCOPE;
    if (call->forks == forks)
        end_range(call);
    release(call);
}

static void destroy_all(struct sp_lane *lane)
{
    for (size_t depth = lane->hooked_capacity; depth-- > 0;)
        release(lane->hooked_calls[depth]);
    free((void *)lane->hooked_calls);
}

static bool hold(struct sp_lane *lane, struct sp_gpu_call *call)
{
    size_t old = lane->hooked_capacity;
    if (old < lane->frame_capacity) {
        void **calls =
            (void **)reallocarray((void *)lane->hooked_calls, lane->frame_capacity, sizeof(void *));
        if (!calls)
            return false;
        memset((void *)(calls + old), 0, (lane->frame_capacity - old) * sizeof(void *));
        lane->hooks = &sp_gpu_hooks;
        lane->hooked_calls = calls;
        lane->hooked_capacity = lane->frame_capacity;
    }
    call->references++;
    close_top(lane);
    lane->hooked_calls[lane->top - lane->frames] = call;
    return true;
}

static void carry_over(struct sp_lane *lane, const struct sp_lane *old,
                       const struct sp_frame *frame)
{
    struct sp_gpu_call *call = call_of(old, frame);
    if (!call || call->forks != forks || !hold(lane, call))
        return;
    if (call->timer && call->cause == SP_GPU_MEASURED &&
        (lane->recording->hook_modes & SP_GPU_TIMES))
        sp_gpu_count_cause(lane->recording, SP_GPU_CUT_SHORT);
}

static void attach(void *begun, const struct sp_route *route, const bool *opened)
{
    struct sp_gpu_call *call = begun;
    for (int i = 0; route && i < route->count; i++) {
        struct sp_lane *lane = route->lanes[i];
        struct sp_recording *recording = lane->recording;
        if (!opened[i] || !recording->hook_modes || !hold(lane, call) ||
            !(recording->hook_modes & SP_GPU_TIMES) || call->target_count == call->capacity)
            continue;
        sp_recording_retain(recording);
        call->targets[call->target_count++] =
            (struct target){recording, sp_path_cell(lane), {(int64_t)lane->top->start}};
    }
    SP_OWN_WORK_SCOPE;
    if (call->cause > SP_GPU_NO_CONTEXT)
        count_cause(call, call->cause);
    release(call);
}

static struct sp_gpu_call *innermost_call(const struct sp_route *route, int region)
{
    for (int i = 0; i < route->count; i++) {
        const struct sp_lane *lane = route->lanes[i];
        if (!lane->hooked_calls || lane->hidden_depth > 0)
            continue;
        const struct sp_frame *frame = lane->top;
        while (frame > lane->frames &&
               (sp_frame_region(frame) != region || sp_frame_kind(frame) == SP_FRAME_RETURNED))
            frame--;
        if (call_of(lane, frame))
            return call_of(lane, frame);
    }
    return NULL;
}

static bool end(const struct sp_route *route, int region)
{
    struct sp_gpu_call *call = is_in_timer ? NULL : innermost_call(route, region);
    const struct sp_gpu_timer *timer = call ? call->timer : NULL;
    if (!timer)
        return false;
    SP_OWN_WORK_SCOPE;
    bool waits = call->cause == SP_GPU_MEASURED && (call->modes & SP_GPU_SYNCHRONIZES);
    is_in_timer = true;
    call->timer = NULL;
    if (call->cause == SP_GPU_MEASURED) {
        count_cause(call, SP_GPU_STOPPED);
        call->references++;
        timer->stop(&call->span, waits);
    } else if (call->cause == SP_GPU_NO_CONTEXT && timer->has_context()) {
        count_cause(call, SP_GPU_LATE_CONTEXT);
    }
    is_in_timer = false;
    return waits;
}

const struct sp_region_hooks sp_gpu_hooks = {begin,      attach,    end,
                                             carry_over, close_top, destroy_all};
