/* Times a call by an event in its stream at either end. */
#include <time.h>

#include "runtime/base/times.h"
#include "runtime/modules/gpu/cuda/contexts.h"
#include "runtime/modules/gpu/cuda/driver.h"
#include "runtime/modules/gpu/cuda/parts.h"

enum {
    PATIENCE_NS = 2000000000, /* at the end of a run, for a device that finishes nothing */
    POLL_NS = 200000,
    LINGER_SHARE = 200, /* of a call's time */
    LEAST_LINGER_NS = 5000,
    MOST_LINGER_NS = 50000,
};

static int64_t now_ns(void)
{
    return sp_clock_ns(CLOCK_MONOTONIC);
}

/* The per-thread stream is ordered with the legacy one, so it serves programs of both kinds. An
 * event in the legacy stream would be a barrier for all blocking streams, and would break a capture
 * that another thread begins on one of those just after we have asked. */
static struct CUstream_st *stream_of(const struct sp_gpu_span *span)
{
    void *stream = span->stream ? span->stream : sp_gpu_host->find_stream(span->device);
    return stream ? stream : SP_CU_STREAM_PER_THREAD;
}

/* An event that is recorded in a capturing stream would become part of the graph. */
static enum sp_gpu_cause record(struct sp_gpu_span *span, void **event)
{
    struct CUstream_st *stream = stream_of(span);
    unsigned status = SP_CU_NOT_CAPTURING;
    unsigned result = sp_cuda.cuStreamIsCapturing(stream, &status);
    if (result == SP_CU_CAPTURE_IMPLICIT ||
        (result == SP_CU_SUCCESS && status != SP_CU_NOT_CAPTURING))
        return SP_GPU_CAPTURING;
    if (result == SP_CU_SUCCESS) {
        enum sp_gpu_cause cause = sp_context_take_event(span->context, event);
        if (cause != SP_GPU_MEASURED)
            return cause;
        result = sp_cuda.cuEventRecord(*event, stream);
    }
    if (result == SP_CU_SUCCESS)
        return SP_GPU_MEASURED;
    return result == SP_CU_INVALID_HANDLE ? SP_GPU_OTHER_STREAM : SP_GPU_FAILED;
}

enum sp_gpu_cause sp_timer_start(struct sp_gpu_span *span)
{
    enum sp_gpu_cause cause = sp_driver_find();
    if (cause != SP_GPU_MEASURED)
        return cause;
    if (!(span->context = sp_context_current()))
        return SP_GPU_NO_CONTEXT;
    span->device = sp_context_device(span->context);
    span->started_ns = now_ns();
    sp_context_tend(span->context, span->started_ns);
    if ((cause = record(span, &span->start)) != SP_GPU_MEASURED)
        sp_timer_cancel(span);
    return cause;
}

/* After exit() no event is needed again, and a signal handler may have left the context locked. */
void sp_timer_cancel(struct sp_gpu_span *span)
{
    if (sp_driver_find() == SP_GPU_MEASURED)
        sp_context_recycle(span->context, span);
}

static void wait_for(struct CUevent_st *event)
{
    void *state = sp_gpu_host->begin_wait();
    unsigned mode = sp_driver_relax();
    sp_cuda.cuEventSynchronize(event);
    sp_driver_restore(mode);
    sp_gpu_host->end_wait(state);
}

/* An idle device takes microseconds to reach an event. A long call can spare those, and then has
 * its time even if cudaDeviceReset() or a kill comes before the next region. */
static bool finishes_at_once(const struct sp_gpu_span *span, int64_t ended_ns)
{
    int64_t spare_ns = (ended_ns - span->started_ns) / LINGER_SHARE;
    if (spare_ns < LEAST_LINGER_NS)
        return false;
    int64_t deadline_ns = ended_ns + (spare_ns < MOST_LINGER_NS ? spare_ns : MOST_LINGER_NS);
    unsigned mode = sp_driver_relax();
    unsigned result;
    while ((result = sp_cuda.cuEventQuery(span->end)) == SP_CU_NOT_READY && now_ns() < deadline_ns)
        continue;
    sp_driver_restore(mode);
    return result == SP_CU_SUCCESS;
}

void sp_timer_stop(struct sp_gpu_span *span, bool synchronizes)
{
    struct sp_context *context = span->context;
    enum sp_gpu_cause cause = SP_GPU_UNRESOLVED;
    if (sp_driver_find() == SP_GPU_MEASURED)
        cause = sp_context_current() == context ? record(span, &span->end) : SP_GPU_OTHER_CONTEXT;
    if (cause != SP_GPU_MEASURED) {
        sp_timer_cancel(span);
        span->settle(span, cause, 0);
        return;
    }
    if (synchronizes)
        wait_for(span->end);
    int64_t ended_ns = now_ns();
    bool has_finished = synchronizes || finishes_at_once(span, ended_ns);
    sp_context_enqueue(context, span);
    if (has_finished)
        sp_context_collect(context);
    else
        sp_context_tend(context, ended_ns);
}

bool sp_timer_has_context(void)
{
    return sp_driver_find() == SP_GPU_MEASURED && sp_context_current();
}

void sp_timer_collect(void)
{
    size_t fewest = SIZE_MAX;
    int64_t deadline_ns = 0;
    while (sp_driver_find() == SP_GPU_MEASURED) {
        size_t left = sp_contexts_collect();
        if (left < fewest) {
            fewest = left;
            deadline_ns = now_ns() + PATIENCE_NS;
        }
        if (left == 0 || now_ns() > deadline_ns)
            return;
        nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
    }
}
