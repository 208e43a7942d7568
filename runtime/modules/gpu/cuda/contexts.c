#include "runtime/modules/gpu/cuda/contexts.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "runtime/modules/gpu/cuda/driver.h"

enum {
    MAX_EVENTS = 1 << 16, /* of one context */
    BATCH = 32,           /* spans that may wait, unless this time has passed: */
    TENDING_INTERVAL_NS = 1000000,
};

struct sp_context {
    struct sp_context *next;
    struct CUctx_st *handle;
    unsigned long long id;
    int device;
    _Atomic int64_t next_tending_ns;
    atomic_size_t waiting, next_batch;

    pthread_mutex_t lock; /* for the rest */
    void **spare;
    size_t spare_count, event_count;
    struct sp_gpu_span *first, **last;
    size_t tendings_to_sweep;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* to add one */
static struct sp_context *_Atomic contexts;

/* The driver has given its handle to a new context. */
static void bury(struct sp_context *context)
{
    pthread_mutex_lock(&context->lock);
    for (struct sp_gpu_span *span = context->first, *next; span; span = next) {
        next = span->next;
        span->settle(span, SP_GPU_UNRESOLVED, 0);
    }
    free((void *)context->spare);
    context->spare = NULL;
    context->spare_count = context->event_count = 0;
    context->waiting = 0;
    context->first = NULL;
    context->last = &context->first;
    context->handle = NULL;
    pthread_mutex_unlock(&context->lock);
}

static struct sp_context *find(unsigned long long id)
{
    struct sp_context *context = contexts;
    while (context && context->id != id)
        context = context->next;
    return context;
}

static struct sp_context *add(struct CUctx_st *handle, unsigned long long id)
{
    int device;
    if (sp_cuda.cuCtxGetDevice(&device) != SP_CU_SUCCESS)
        return NULL;
    sp_driver_note_context(device);
    pthread_mutex_lock(&lock);
    struct sp_context *context = find(id);
    if (!context && (context = calloc(1, sizeof *context))) {
        for (struct sp_context *old = contexts; old; old = old->next)
            if (old->handle == handle)
                bury(old);
        *context = (struct sp_context){.next = contexts,
                                       .handle = handle,
                                       .id = id,
                                       .device = device,
                                       .last = &context->first};
        pthread_mutex_init(&context->lock, NULL);
        contexts = context;
    }
    pthread_mutex_unlock(&lock);
    return context;
}

/* A primary context keeps its handle over a reset, but not its id. */
struct sp_context *sp_context_current(void)
{
    struct CUctx_st *handle = NULL;
    unsigned long long id;
    if (sp_cuda.cuCtxGetCurrent(&handle) != SP_CU_SUCCESS || !handle ||
        sp_cuda.cuCtxGetId(NULL, &id) != SP_CU_SUCCESS)
        return NULL;
    struct sp_context *context = find(id);
    return context ? context : add(handle, id);
}

int sp_context_device(const struct sp_context *context)
{
    return context->device;
}

/* The caller holds the lock, as for the next three. `spare` has room for every event. */
static enum sp_gpu_cause create_event(struct sp_context *context)
{
    size_t count = context->event_count;
    if (count == MAX_EVENTS)
        return SP_GPU_BACKLOG;
    if ((count & (count - 1)) == 0) {
        void *spare = reallocarray((void *)context->spare, 2 * count + 1, sizeof(void *));
        if (!spare)
            return SP_GPU_FAILED;
        context->spare = (void **)spare;
    }
    struct CUevent_st *event;
    unsigned mode = sp_driver_relax();
    unsigned result = sp_cuda.cuEventCreate(&event, SP_CU_EVENT_DEFAULT);
    sp_driver_restore(mode);
    if (result != SP_CU_SUCCESS)
        return SP_GPU_FAILED;
    context->event_count++;
    context->spare[context->spare_count++] = event;
    return SP_GPU_MEASURED;
}

static void recycle(struct sp_context *context, struct sp_gpu_span *span)
{
    if (context->spare && span->end)
        context->spare[context->spare_count++] = span->end;
    if (context->spare && span->start)
        context->spare[context->spare_count++] = span->start;
    span->start = span->end = NULL;
}

/* Returns false if the device has yet to get there. */
static bool try_to_settle(struct sp_context *context, struct sp_gpu_span **link)
{
    struct sp_gpu_span *span = *link;
    float milliseconds = 0;
    unsigned result = sp_cuda.cuEventQuery(span->end);
    if (result == SP_CU_SUCCESS)
        result = sp_cuda.cuEventElapsedTime(&milliseconds, span->start, span->end);
    if (result == SP_CU_NOT_READY)
        return false;
    if (!(*link = span->next))
        context->last = link;
    context->waiting--;
    recycle(context, span);
    if (result != SP_CU_SUCCESS || !(milliseconds < 1e12F))
        span->settle(span, SP_GPU_FAILED, 0);
    else if (milliseconds < 0)
        span->settle(span, SP_GPU_OTHER_STREAM, 0);
    else
        span->settle(span, SP_GPU_MEASURED, (int64_t)((double)milliseconds * 1e6 + 0.5));
    return true;
}

static size_t settle_finished(struct sp_context *context, bool goes_past_unfinished)
{
    unsigned mode = sp_driver_relax();
    for (struct sp_gpu_span **link = &context->first; *link;) {
        if (try_to_settle(context, link))
            continue;
        if (!goes_past_unfinished)
            break;
        link = &(*link)->next;
    }
    sp_driver_restore(mode);
    context->next_batch = context->waiting + BATCH;
    return context->waiting;
}

enum sp_gpu_cause sp_context_take_event(struct sp_context *context, void **event)
{
    pthread_mutex_lock(&context->lock);
    enum sp_gpu_cause cause = context->spare_count > 0 ? SP_GPU_MEASURED : create_event(context);
    if (cause == SP_GPU_MEASURED)
        *event = context->spare[--context->spare_count];
    pthread_mutex_unlock(&context->lock);
    return cause;
}

void sp_context_recycle(struct sp_context *context, struct sp_gpu_span *span)
{
    pthread_mutex_lock(&context->lock);
    recycle(context, span);
    pthread_mutex_unlock(&context->lock);
}

void sp_context_enqueue(struct sp_context *context, struct sp_gpu_span *span)
{
    pthread_mutex_lock(&context->lock);
    span->next = NULL;
    *context->last = span;
    context->last = &span->next;
    context->waiting++;
    pthread_mutex_unlock(&context->lock);
}

/* The oldest span may be on a slow stream. Looking past it costs a query for each that waits, so
 * that is done once in so many times. */
void sp_context_tend(struct sp_context *context, int64_t now_ns)
{
    size_t waiting = context->waiting;
    if (waiting == 0 || (waiting < context->next_batch && now_ns < context->next_tending_ns) ||
        pthread_mutex_trylock(&context->lock) != 0)
        return;
    bool sweeps = context->tendings_to_sweep == 0;
    size_t left = settle_finished(context, sweeps);
    context->tendings_to_sweep = sweeps ? left / BATCH : context->tendings_to_sweep - 1;
    context->next_tending_ns = now_ns + TENDING_INTERVAL_NS;
    pthread_mutex_unlock(&context->lock);
}

size_t sp_context_collect(struct sp_context *context)
{
    pthread_mutex_lock(&context->lock);
    size_t left = context->first ? settle_finished(context, true) : 0;
    pthread_mutex_unlock(&context->lock);
    return left;
}

/* Retaining a primary context that is active creates nothing, and keeps it alive meanwhile. */
static size_t collect_if_primary(struct sp_context *context)
{
    unsigned flags;
    int is_active = 0;
    struct CUctx_st *primary;
    size_t left = 0;
    if (sp_cuda.cuDevicePrimaryCtxGetState(context->device, &flags, &is_active) != SP_CU_SUCCESS ||
        !is_active || sp_cuda.cuDevicePrimaryCtxRetain(&primary, context->device) != SP_CU_SUCCESS)
        return 0;
    if (sp_cuda.cuCtxPushCurrent_v2(primary) == SP_CU_SUCCESS) {
        if (sp_context_current() == context)
            left = sp_context_collect(context);
        sp_cuda.cuCtxPopCurrent_v2(&primary);
    }
    sp_cuda.cuDevicePrimaryCtxRelease_v2(context->device);
    return left;
}

size_t sp_contexts_collect(void)
{
    if (!contexts)
        return 0;
    unsigned mode = sp_driver_relax();
    const struct sp_context *current = sp_context_current();
    size_t left = 0;
    for (struct sp_context *context = contexts; context; context = context->next)
        if (context->waiting > 0)
            left += context == current ? sp_context_collect(context) : collect_if_primary(context);
    sp_driver_restore(mode);
    return left;
}
