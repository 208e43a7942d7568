/* A simulated libcuda.so.1, which follows the rules in cuda.h. See simulation.h. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "simulation.h"

enum {
    NOT_INITIALIZED = 3,
    DEINITIALIZED = 4,
    INVALID_CONTEXT = 201,
    INVALID_HANDLE = 400,
    NOT_READY = 600,
    ILLEGAL_ADDRESS = 700,
    CONTEXT_IS_DESTROYED = 709,
    CAPTURE_IMPLICIT = 906,
    LATENCY_NS = 1000, /* until an idle device reaches an event */
};

struct context {
    unsigned long long id; /* 0 while it does not exist */
    int device, retains;
};

struct stream {
    struct stream *next;
    unsigned long long context_id;
    void *special; /* SIM_LEGACY, SIM_PER_THREAD or NULL */
    pthread_t owner, capturer;
    bool blocks, is_destroyed, is_held, is_capturing;
    enum sim_capture_mode mode;
    long long clock_ms;
};

struct event {
    unsigned long long context_id;
    struct stream *stream;
    bool was_held;
    long long clock_ms, ready_ns;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct context primaries[SIM_DEVICES];
static struct stream *streams;
static unsigned long long last_id;
static pid_t initializer;
static bool is_shut_down, has_failed;
static int event_count;
static _Thread_local int signal_in_query;
static _Thread_local struct context *stack[8];
static _Thread_local int depth;
static _Thread_local unsigned thread_mode;

static void unlock(const int *unused)
{
    (void)unused;
    pthread_mutex_unlock(&lock);
}

#define LOCKED const int locked __attribute__((cleanup(unlock), unused)) = pthread_mutex_lock(&lock)
#define ENTER                                                                                      \
    if (initializer != getpid())                                                                   \
        return NOT_INITIALIZED;                                                                    \
    LOCKED;                                                                                        \
    if (is_shut_down)                                                                              \
    return DEINITIALIZED

static void require(bool condition, const char *violation)
{
    if (!condition) {
        fprintf(stderr, "simulated driver: %s\n", violation);
        abort();
    }
}

static long long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static unsigned long long current_id(void)
{
    return stack[depth] ? stack[depth]->id : 0;
}

static struct stream *add_stream(void *special, bool blocks)
{
    struct stream *stream = malloc(sizeof *stream);
    require(stream && current_id(), "a stream without a context");
    *stream = (struct stream){.next = streams,
                              .context_id = current_id(),
                              .special = special,
                              .owner = pthread_self(),
                              .blocks = blocks};
    return streams = stream;
}

static struct stream *stream_of(void *handle)
{
    handle = handle ? handle : SIM_LEGACY;
    if (handle != SIM_LEGACY && handle != SIM_PER_THREAD) {
        require(!((struct stream *)handle)->is_destroyed, "a destroyed stream was used");
        return handle;
    }
    for (struct stream *stream = streams; stream; stream = stream->next)
        if (stream->special == handle && stream->context_id == current_id() &&
            (handle == SIM_LEGACY || pthread_equal(stream->owner, pthread_self())))
            return stream;
    return add_stream(handle, true);
}

/* The legacy stream waits for all blocking ones, and they wait for it. */
static bool waits_for(const struct stream *stream, const struct stream *other)
{
    return stream->context_id == other->context_id && stream->blocks && other->blocks &&
           (stream->special == SIM_LEGACY || other->special == SIM_LEGACY);
}

static void catch_up(struct stream *stream)
{
    for (const struct stream *other = streams; other; other = other->next)
        if (waits_for(stream, other) && other->clock_ms > stream->clock_ms)
            stream->clock_ms = other->clock_ms;
}

static bool depends_on_capture(const struct stream *stream)
{
    for (const struct stream *other = streams; other; other = other->next)
        if (other != stream && other->is_capturing && waits_for(stream, other))
            return true;
    return false;
}

static void require_no_capture(void)
{
    for (const struct stream *each = streams; each && thread_mode != SIM_RELAXED; each = each->next)
        require(!each->is_capturing ||
                    (pthread_equal(each->capturer, pthread_self())
                         ? each->mode == SIM_RELAXED
                         : each->mode != SIM_GLOBAL || thread_mode != SIM_GLOBAL),
                "a call that is unsafe during a capture");
}

static void require_own(const struct event *event)
{
    require(initializer == getpid(), "an event of the parent process was used");
    require(!is_shut_down, "an event was used after the runtime's exit handler");
    require(event->context_id == current_id(), "an event of a destroyed or other context was used");
}

static void shut_down(void)
{
    if (initializer != getpid())
        return;
    LOCKED;
    require(thread_mode == SIM_GLOBAL || signal_in_query, "the capture mode was left changed");
    require(depth == 0, "a context was left pushed");
    for (int device = 0; device < SIM_DEVICES; device++)
        require(primaries[device].retains == 0, "a primary context was left retained");
    is_shut_down = true;
}

static void initialize(void)
{
    if (!initializer)
        atexit(shut_down);
    initializer = getpid();
}

void sim_set_device(int device)
{
    LOCKED;
    initialize();
    primaries[device].device = device;
    if (!primaries[device].id)
        primaries[device].id = ++last_id;
    stack[depth] = &primaries[device];
}

void sim_push_new_context(int device)
{
    LOCKED;
    initialize();
    require((stack[++depth] = calloc(1, sizeof **stack)), "out of memory");
    *stack[depth] = (struct context){.id = ++last_id, .device = device};
}

void sim_pop_context(bool destroys)
{
    LOCKED;
    if (destroys)
        stack[depth]->id = 0;
    depth--;
}

void sim_reset(void)
{
    LOCKED;
    stack[depth]->id = 0;
}

void *sim_create_stream(bool blocks)
{
    LOCKED;
    return add_stream(NULL, blocks);
}

void sim_destroy_stream(void *stream)
{
    LOCKED;
    stream_of(stream)->is_destroyed = true;
}

void sim_launch(void *handle, int milliseconds)
{
    LOCKED;
    struct stream *stream = stream_of(handle);
    catch_up(stream);
    stream->clock_ms += stream->is_capturing ? 0 : milliseconds;
}

void sim_hold(void *stream, bool holds)
{
    LOCKED;
    stream_of(stream)->is_held = holds;
}

void sim_begin_capture(void *handle, enum sim_capture_mode mode)
{
    LOCKED;
    struct stream *stream = stream_of(handle);
    stream->is_capturing = true;
    stream->capturer = pthread_self();
    stream->mode = mode;
}

void sim_end_capture(void *stream)
{
    LOCKED;
    require(thread_mode == SIM_GLOBAL, "the capture mode was left changed");
    stream_of(stream)->is_capturing = false;
}

void sim_fail(void)
{
    LOCKED;
    has_failed = true;
}

void sim_interrupt_query(int number)
{
    signal_in_query = number;
}

int sim_event_count(void)
{
    LOCKED;
    return event_count;
}

unsigned cuCtxGetCurrent(struct context **context)
{
    ENTER;
    *context = stack[depth];
    return 0;
}

unsigned cuCtxGetDevice(int *device)
{
    ENTER;
    require(current_id(), "cuCtxGetDevice without a context");
    *device = stack[depth]->device;
    return 0;
}

#ifndef BEFORE_CUDA_12
unsigned cuCtxGetId(struct context *context, unsigned long long *id)
{
    ENTER;
    require(!context || context->id, "the handle of a destroyed context was used");
    if (!context && !(context = stack[depth]))
        return INVALID_CONTEXT;
    return (*id = context->id) ? 0 : CONTEXT_IS_DESTROYED;
}
#endif

unsigned cuCtxPushCurrent_v2(struct context *context)
{
    ENTER;
    require(context->id, "a destroyed context was pushed");
    stack[++depth] = context;
    return 0;
}

unsigned cuCtxPopCurrent_v2(struct context **context)
{
    ENTER;
    *context = stack[depth--];
    return 0;
}

/* For scope-profiler doctor, which acts as the application. */
unsigned cuInit(unsigned flags)
{
    enum { NO_DEVICE = 100 };
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (flags || (visible && !*visible))
        return NO_DEVICE;
    sim_set_device(0);
    return 0;
}

unsigned cuDeviceGetCount(int *count)
{
    ENTER;
    *count = SIM_DEVICES;
    return 0;
}

unsigned cuDeviceGetName(char *name, int size, int device)
{
    ENTER;
    snprintf(name, (size_t)size, "Simulated GPU %c", 'A' + device);
    return 0;
}

unsigned cuDeviceGetUuid(unsigned char *uuid, int device)
{
    ENTER;
    for (int i = 0; i < 16; i++)
        uuid[i] = (unsigned char)(0xa0 + 16 * device + i);
    return 0;
}

unsigned cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *is_active)
{
    ENTER;
    *flags = 0;
    *is_active = primaries[device].id != 0;
    return 0;
}

unsigned cuDevicePrimaryCtxRetain(struct context **context, int device)
{
    ENTER;
    require(primaries[device].id, "a context was created");
    (*context = &primaries[device])->retains++;
    return 0;
}

unsigned cuDevicePrimaryCtxRelease_v2(int device)
{
    ENTER;
    require(primaries[device].retains-- > 0, "the application's context was released");
    return 0;
}

unsigned cuThreadExchangeStreamCaptureMode(unsigned *mode)
{
    ENTER;
    unsigned before = thread_mode;
    thread_mode = *mode;
    *mode = before;
    return 0;
}

unsigned cuStreamIsCapturing(void *handle, unsigned *status)
{
    ENTER;
    const struct stream *stream = stream_of(handle);
    *status = stream->is_capturing;
    return depends_on_capture(stream) ? CAPTURE_IMPLICIT : 0;
}

unsigned cuEventCreate(struct event **event, unsigned flags)
{
    ENTER;
    require_no_capture();
    require(current_id() && flags == 0, "an event without a context, or without timing");
    require((*event = calloc(1, sizeof **event)), "out of memory");
    (*event)->context_id = current_id();
    event_count++;
    return 0;
}

unsigned cuEventRecord(struct event *event, void *handle)
{
    LOCKED;
    require_own(event);
    struct stream *stream = stream_of(handle);
    require(!stream->is_capturing, "an event became part of a graph");
    require(!depends_on_capture(stream), "the legacy stream was used during a capture");
    if (stream->context_id != event->context_id)
        return INVALID_HANDLE;
    catch_up(stream);
    *event = (struct event){event->context_id, stream, stream->is_held, stream->clock_ms,
                            now_ns() + LATENCY_NS};
    return has_failed ? ILLEGAL_ADDRESS : 0;
}

static unsigned query(const struct event *event)
{
    require_own(event);
    require_no_capture();
    require(event->stream, "an event was never recorded");
    if (has_failed)
        return ILLEGAL_ADDRESS;
    return (event->was_held && event->stream->is_held) || now_ns() < event->ready_ns ? NOT_READY
                                                                                     : 0;
}

unsigned cuEventQuery(struct event *event)
{
    if (signal_in_query)
        raise(signal_in_query);
    LOCKED;
    return query(event);
}

unsigned cuEventElapsedTime(float *milliseconds, struct event *start, struct event *end)
{
    LOCKED;
    *milliseconds = (float)(end->clock_ms - start->clock_ms);
    unsigned result = query(start);
    return result ? result : query(end);
}

unsigned cuEventSynchronize(struct event *event)
{
    require(getenv("SIM_ALLOWS_WAITING"), "the application was synchronised");
    unsigned result;
    while ((result = cuEventQuery(event)) == NOT_READY)
        usleep(100);
    return result;
}
