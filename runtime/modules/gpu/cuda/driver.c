#include "runtime/modules/gpu/cuda/driver.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct sp_cuda sp_cuda;
const struct sp_gpu_host *sp_gpu_host;

static atomic_int state = SP_GPU_NO_CONTEXT; /* enum sp_gpu_cause */
static atomic_bool has_exited;
static _Atomic uint64_t devices;
/* Also held over a fork, or the child would inherit the lock of dl_iterate_phdr(). */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic unsigned long long searched_loads;

static void before_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void after_fork(void)
{
    pthread_mutex_unlock(&lock);
}

static void start_child(void)
{
    after_fork();
    if (devices)
        state = SP_GPU_FORKED;
}

void sp_driver_open(const struct sp_gpu_host *host)
{
    sp_gpu_host = host;
    pthread_atfork(before_fork, after_fork, start_child);
}

static int count_loads(struct dl_phdr_info *info, size_t size, void *loads)
{
    (void)size;
    *(unsigned long long *)loads = info->dlpi_adds;
    return 1;
}

static void resolve(void *library)
{
    struct sp_cuda found;
    bool is_whole = true;
#define RESOLVE(symbol, parameters)                                                                \
    is_whole = (*(void **)&found.symbol = dlsym(library, #symbol)) && is_whole;
    SP_CUDA_FUNCTIONS(RESOLVE)
    pthread_mutex_lock(&lock);
    if (state == SP_GPU_NO_CONTEXT) {
        sp_cuda = found;
        state = is_whole ? SP_GPU_MEASURED : SP_GPU_OLD_DRIVER;
    }
    pthread_mutex_unlock(&lock);
}

/* A search takes system calls, so it is repeated only after a library has been loaded. */
static void search(void)
{
    unsigned long long loads = 0;
    pthread_mutex_lock(&lock);
    dl_iterate_phdr(count_loads, &loads);
    pthread_mutex_unlock(&lock);
    if (loads == searched_loads)
        return;
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (library)
        resolve(library);
    dlerror();
    searched_loads = loads;
}

enum sp_gpu_cause sp_driver_find(void)
{
    if (has_exited)
        return SP_GPU_NO_CONTEXT;
    if (state == SP_GPU_NO_CONTEXT)
        search();
    return (enum sp_gpu_cause)state;
}

static void leave_driver(void)
{
    if (sp_driver_find() == SP_GPU_MEASURED)
        sp_gpu_host->exiting();
    has_exited = true;
}

/* The CUDA runtime has registered its exit handler by now, so ours runs before that one. */
void sp_driver_note_context(int device)
{
    uint64_t bit = device >= 0 && device < SP_MAX_GPUS ? UINT64_C(1) << device : 0;
    if (~atomic_fetch_or(&devices, bit) & bit)
        atexit(leave_driver);
}

uint64_t sp_driver_devices(void)
{
    return devices;
}

unsigned sp_driver_relax(void)
{
    unsigned mode = SP_CU_CAPTURE_RELAXED;
    sp_cuda.cuThreadExchangeStreamCaptureMode(&mode);
    return mode;
}

void sp_driver_restore(unsigned mode)
{
    sp_cuda.cuThreadExchangeStreamCaptureMode(&mode);
}
