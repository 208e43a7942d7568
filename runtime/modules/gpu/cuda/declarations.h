/* The little that we use of the CUDA driver, NVML and NVTX, so that the build needs no toolkit.
 * tests/gpu/programs/declarations.c compares it with NVIDIA's headers. */
#ifndef SP_GPU_DECLARATIONS_H
#define SP_GPU_DECLARATIONS_H

#include <stddef.h>
#include <stdint.h>

enum {
    SP_CU_SUCCESS = 0,
    SP_CU_INVALID_HANDLE = 400,
    SP_CU_NOT_READY = 600,
    SP_CU_CAPTURE_IMPLICIT = 906,
    SP_CU_NOT_CAPTURING = 0,
    SP_CU_CAPTURE_RELAXED = 2,
    SP_CU_EVENT_DEFAULT = 0,
};

#define SP_CU_STREAM_PER_THREAD ((void *)2)

struct CUctx_st;
struct CUevent_st;
struct CUstream_st;
struct CUuuid_st;

/* Symbol and parameters. All return a result code, as an unsigned. None of them initialises the
 * driver: before cuInit() they fail. */
#define SP_CUDA_FUNCTIONS(X)                                                                       \
    X(cuCtxGetCurrent, (struct CUctx_st **))                                                       \
    X(cuCtxGetDevice, (int *))                                                                     \
    X(cuCtxGetId, (struct CUctx_st *, unsigned long long *))                                       \
    X(cuCtxPopCurrent_v2, (struct CUctx_st **))                                                    \
    X(cuCtxPushCurrent_v2, (struct CUctx_st *))                                                    \
    X(cuDeviceGetCount, (int *))                                                                   \
    X(cuDeviceGetName, (char *, int, int))                                                         \
    X(cuDeviceGetUuid, (struct CUuuid_st *, int))                                                  \
    X(cuDevicePrimaryCtxGetState, (int, unsigned *, int *))                                        \
    X(cuDevicePrimaryCtxRelease_v2, (int))                                                         \
    X(cuDevicePrimaryCtxRetain, (struct CUctx_st **, int))                                         \
    X(cuEventCreate, (struct CUevent_st **, unsigned))                                             \
    X(cuEventElapsedTime, (float *, struct CUevent_st *, struct CUevent_st *))                     \
    X(cuEventQuery, (struct CUevent_st *))                                                         \
    X(cuEventRecord, (struct CUevent_st *, struct CUstream_st *))                                  \
    X(cuEventSynchronize, (struct CUevent_st *))                                                   \
    X(cuStreamIsCapturing, (struct CUstream_st *, unsigned *))                                     \
    X(cuThreadExchangeStreamCaptureMode, (unsigned *))

enum { SP_CU_UUID_SIZE = 16, SP_NVML_SUCCESS = 0 };

#define SP_NVML_NOT_AVAILABLE (~0ULL)

struct sp_nvml_utilization {
    unsigned gpu, memory;
};

struct sp_nvml_memory {
    unsigned long long total, free, used;
};

struct sp_nvml_process {
    unsigned pid;
    unsigned long long usedGpuMemory;
    unsigned gpuInstanceId, computeInstanceId;
};

struct nvmlDevice_st;

/* Symbol and parameters. All return a result code, as an unsigned. */
#define SP_NVML_FUNCTIONS(X)                                                                       \
    X(nvmlInit_v2, (void))                                                                         \
    X(nvmlDeviceGetHandleByUUID, (const char *, struct nvmlDevice_st **))                          \
    X(nvmlDeviceGetUtilizationRates, (struct nvmlDevice_st *, struct sp_nvml_utilization *))       \
    X(nvmlDeviceGetMemoryInfo, (struct nvmlDevice_st *, struct sp_nvml_memory *))                  \
    X(nvmlDeviceGetComputeRunningProcesses_v3,                                                     \
      (struct nvmlDevice_st *, unsigned *, struct sp_nvml_process *))

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define SP_FUNCTION_FIELD(symbol, parameters) unsigned(*symbol) parameters;

enum {
    SP_NVTX_VERSION = 3,
    SP_NVTX_CALLBACKS = 1, /* export tables */
    SP_NVTX_VERSION_INFO = 3,
    SP_NVTX_CORE = 1, /* the first of the modules */
    SP_NVTX_MODULES = 7,
    SP_NVTX_RANGE_START = 5, /* functions of the core */
    SP_NVTX_RANGE_END = 7,
    SP_NVTX_RANGE_PUSH = 9,
    SP_NVTX_RANGE_POP = 11,
    SP_NVTX_MOST_FUNCTIONS = 16,
};

/* How many functions each module has, counting an unused first one. */
#define SP_NVTX_MODULE_SIZES                                                                       \
    {                                                                                              \
        0, 16, 9, 15, 7, 16, 7                                                                     \
    }

typedef void (*sp_nvtx_function)(void);

struct sp_nvtx_callbacks {
    size_t struct_size;
    int (*GetModuleFunctionTable)(unsigned module, sp_nvtx_function ***table, unsigned *size);
};

struct sp_nvtx_version_info {
    size_t struct_size;
    uint32_t version, reserved0;
    void (*SetInjectionNvtxVersion)(uint32_t version);
};

#endif
