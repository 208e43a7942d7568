/* The CUDA driver, if the application has loaded it. We never load or initialise it ourselves.
 * Thread-safe. */
#ifndef SP_GPU_DRIVER_H
#define SP_GPU_DRIVER_H

#include "runtime/modules/gpu/cuda/declarations.h"
#include "runtime/modules/gpu/plugin.h"

struct sp_cuda {
    SP_CUDA_FUNCTIONS(SP_FUNCTION_FIELD)
};

/* Valid once sp_driver_find() has succeeded. */
extern struct sp_cuda sp_cuda;
extern const struct sp_gpu_host *sp_gpu_host;

void sp_driver_open(const struct sp_gpu_host *host);

/* Returns SP_GPU_MEASURED if the driver may be called, else why not. */
enum sp_gpu_cause sp_driver_find(void);

/* Call on seeing a context for the first time. */
void sp_driver_note_context(int device);

/* A bit for each device that was noted. */
uint64_t sp_driver_devices(void);

/* Between these, the thread's calls are legal whoever captures a graph, and in whatever mode. */
unsigned sp_driver_relax(void);
void sp_driver_restore(unsigned mode);

#endif
