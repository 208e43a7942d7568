/* How a language binding takes part in GPU timing. Not installed. Thread-safe. */
#ifndef SP_GPU_BINDING_H
#define SP_GPU_BINDING_H

#include "runtime/base/compiler.h"
#include "runtime/modules/gpu/plugin.h"

/* As in struct sp_gpu_host. They are called on any thread that has regions. */
struct sp_gpu_binding {
    void *(*find_stream)(int device);
    void *(*begin_wait)(void);
    void (*end_wait)(void *state);
};

/* Both keep the pointer, for good. */
SP_PRIVATE void sp_gpu_bind(const struct sp_gpu_binding *binding);

/* Times the calls that begin from now on with `timer`, or with NULL by CUDA events. */
SP_PRIVATE void sp_gpu_use_timer(const struct sp_gpu_timer *timer);

#endif
