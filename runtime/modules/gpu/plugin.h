/* The plugin "gpu": device times, readings of devices, and NVTX. Thread-safe, not collective. */
#ifndef SP_GPU_PLUGIN_H
#define SP_GPU_PLUGIN_H

#include <stdbool.h>
#include <stdint.h>

#include "runtime/base/error.h"
#include "runtime/modules/gpu/description.h"

enum { SP_MAX_GPUS = 64 };

#define SP_GPU_LEGACY_STREAM ((void *)1)

/* One call of a region, as a timer sees it. */
struct sp_gpu_span {
    void *stream; /* that the program has named, or NULL */
    /* Called once for a span that stop() has taken, on any thread. It may free the span. */
    void (*settle)(struct sp_gpu_span *span, enum sp_gpu_cause cause, int64_t gpu_ns);

    /* The timer's own. */
    int device; /* CUDA's ordinal, or -1 */
    void *context, *start, *end;
    int64_t started_ns;
    struct sp_gpu_span *next;
};

struct sp_gpu_timer {
    /* Unless it returns SP_GPU_MEASURED, nothing more is due. Else one of the next two is. */
    enum sp_gpu_cause (*start)(struct sp_gpu_span *span);
    /* Takes the span. Waits for the device only if `synchronizes`. */
    void (*stop)(struct sp_gpu_span *span, bool synchronizes);
    void (*cancel)(struct sp_gpu_span *span);
    /* Only the plugin's timer has the rest. */

    /* Whether a call that found SP_GPU_NO_CONTEXT would find one now. */
    bool (*has_context)(void);
    /* Settles what it can. A busy device gets some time. */
    void (*collect)(void);
};

/* What the plugin asks of the runtime. */
struct sp_gpu_host {
    /* The calling thread's stream in a framework, or NULL. */
    void *(*find_stream)(int device);
    /* Around a wait for the device; the second gets the result of the first. */
    void *(*begin_wait)(void);
    void (*end_wait)(void *state);
    /* The process exits, and the driver is about to go. */
    void (*exiting)(void);
};

/* What is not known is -1. */
struct sp_gpu_reading {
    int device;
    int percent;
    int64_t total_bytes, device_bytes, process_bytes;
    char name[96], uuid[48];
};

struct sp_gpu_plugin {
    /* Comes first, once. Does not touch the driver. */
    void (*open)(const struct sp_gpu_host *host);
    struct sp_gpu_timer timer;

    /* Loads NVML, without initialising it. */
    bool (*has_nvml)(void);
    /* Reads each device on which this process has had a context. Returns their number. */
    int (*read_devices)(struct sp_gpu_reading readings[SP_MAX_GPUS]);

    /* Comes once, before the rest. Fails if no tool listens. */
    int (*attach_nvtx)(struct sp_error *error);
    /* A range that `overlaps` may end in any order, and on any thread. */
    uint64_t (*begin_range)(const char *name, bool overlaps);
    void (*end_range)(uint64_t range, bool overlaps);
};

#endif
