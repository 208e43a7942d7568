/* Finds the process's devices through the driver, and reads them through NVML. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "runtime/base/times.h"
#include "runtime/modules/gpu/cuda/driver.h"
#include "runtime/modules/gpu/cuda/parts.h"

static struct {
    SP_NVML_FUNCTIONS(SP_FUNCTION_FIELD)
} nvml;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool has_nvml, has_tried_nvml, is_initialized;

static struct device {
    bool is_described;
    struct sp_gpu_reading blank;
    struct nvmlDevice_st *handle; /* or NULL */
} devices[SP_MAX_GPUS];

static void start_child(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static void load_nvml(void)
{
    pthread_atfork(NULL, NULL, start_child);
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
    has_nvml = library != NULL;
#define RESOLVE(symbol, parameters)                                                                \
    has_nvml = has_nvml && (*(void **)&nvml.symbol = dlsym(library, #symbol));
    SP_NVML_FUNCTIONS(RESOLVE)
    dlerror();
}

bool sp_devices_have_nvml(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_nvml);
    return has_nvml;
}

/* NVML numbers devices in another way, and ignores CUDA_VISIBLE_DEVICES. */
static void describe(struct device *device, int ordinal)
{
    struct sp_gpu_reading *blank = &device->blank;
    unsigned char uuid[SP_CU_UUID_SIZE];
    *blank = (struct sp_gpu_reading){ordinal, -1, -1, -1, -1, "", ""};
    device->is_described = true;
    sp_cuda.cuDeviceGetName(blank->name, sizeof blank->name - 1, ordinal);
    if (sp_cuda.cuDeviceGetUuid((struct CUuuid_st *)uuid, ordinal) != SP_CU_SUCCESS)
        return;
    char *next = blank->uuid + sprintf(blank->uuid, "GPU");
    for (int i = 0; i < SP_CU_UUID_SIZE; i++)
        next +=
            sprintf(next, i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-%02x" : "%02x", uuid[i]);
    if (has_nvml && !has_tried_nvml)
        is_initialized = nvml.nvmlInit_v2() == SP_NVML_SUCCESS;
    has_tried_nvml = true;
    if (is_initialized &&
        nvml.nvmlDeviceGetHandleByUUID(blank->uuid, &device->handle) != SP_NVML_SUCCESS)
        device->handle = NULL;
}

static int64_t process_bytes(struct nvmlDevice_st *handle)
{
    enum { MOST_PROCESSES = 1024 };
    static struct sp_nvml_process processes[MOST_PROCESSES];
    unsigned count = MOST_PROCESSES;
    if (nvml.nvmlDeviceGetComputeRunningProcesses_v3(handle, &count, processes) != SP_NVML_SUCCESS)
        return -1;
    for (unsigned i = 0; i < count && i < MOST_PROCESSES; i++)
        if (processes[i].pid == (unsigned)getpid() &&
            processes[i].usedGpuMemory != SP_NVML_NOT_AVAILABLE)
            return (int64_t)processes[i].usedGpuMemory;
    return -1;
}

static void read_device(int ordinal, struct sp_gpu_reading *reading)
{
    struct device *device = &devices[ordinal];
    struct sp_nvml_utilization utilization;
    struct sp_nvml_memory memory;
    if (!device->is_described)
        describe(device, ordinal);
    *reading = device->blank;
    if (!device->handle)
        return;
    if (nvml.nvmlDeviceGetUtilizationRates(device->handle, &utilization) == SP_NVML_SUCCESS)
        reading->percent = (int)utilization.gpu;
    if (nvml.nvmlDeviceGetMemoryInfo(device->handle, &memory) == SP_NVML_SUCCESS) {
        reading->total_bytes = (int64_t)memory.total;
        reading->device_bytes = (int64_t)memory.used;
    }
    reading->process_bytes = process_bytes(device->handle);
}

/* This finds the devices of a program that has no regions. */
static void find_primary_contexts(void)
{
    int count;
    if (sp_cuda.cuDeviceGetCount(&count) != SP_CU_SUCCESS)
        return;
    for (int ordinal = 0; ordinal < count && ordinal < SP_MAX_GPUS; ordinal++) {
        unsigned flags;
        int is_active = 0;
        if (!(sp_driver_devices() >> ordinal & 1) &&
            sp_cuda.cuDevicePrimaryCtxGetState(ordinal, &flags, &is_active) == SP_CU_SUCCESS &&
            is_active)
            sp_driver_note_context(ordinal);
    }
}

/* NVML can hang on a failing device, which must not hold up the end of the job. */
static bool lock_soon(void)
{
    struct timespec deadline = sp_deadline_in_ms(2000);
    return pthread_mutex_timedlock(&lock, &deadline) == 0;
}

int sp_devices_read(struct sp_gpu_reading readings[SP_MAX_GPUS])
{
    if (sp_driver_find() != SP_GPU_MEASURED || !lock_soon())
        return 0;
    int count = 0;
    find_primary_contexts();
    for (int ordinal = 0; ordinal < SP_MAX_GPUS; ordinal++)
        if (sp_driver_devices() >> ordinal & 1)
            read_device(ordinal, &readings[count++]);
    pthread_mutex_unlock(&lock);
    return count;
}
