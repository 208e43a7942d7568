/* Compiles only if runtime/modules/gpu/cuda/declarations.h agrees with NVIDIA's headers. */
#include <assert.h>
#include <cuda.h>
#include <cudaTypedefs.h>
#include <nvml.h>
#include <nvtx3/nvToolsExt.h>

#include "../../../runtime/modules/gpu/cuda/declarations.h"
#include "../../../runtime/modules/gpu/plugin.h"

#define SAME(ours, theirs) static_assert((long long)(ours) == (long long)(theirs), #ours)
#define SAME_TYPE(ours, theirs) static_assert(__builtin_types_compatible_p(ours, theirs), #theirs)
#define SAME_FIELD(ours, theirs, field)                                                            \
    SAME(sizeof(struct ours), sizeof(theirs));                                                     \
    SAME(offsetof(struct ours, field), offsetof(theirs, field));                                   \
    SAME(sizeof((struct ours *)0)->field, sizeof((theirs *)0)->field)

/* cuda.h gives these names to later versions. The first ones stay in every driver. */
#undef cuDeviceGetUuid
#undef cuEventElapsedTime
extern __typeof__(*(PFN_cuDeviceGetUuid_v9020)0) cuDeviceGetUuid;
extern __typeof__(*(PFN_cuEventElapsedTime_v2000)0) cuEventElapsedTime;

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define CHECK(symbol, parameters) SAME_TYPE(unsigned parameters, __typeof__(symbol));
SP_CUDA_FUNCTIONS(CHECK)

SAME(SP_CU_SUCCESS, CUDA_SUCCESS);
SAME(SP_CU_INVALID_HANDLE, CUDA_ERROR_INVALID_HANDLE);
SAME(SP_CU_NOT_READY, CUDA_ERROR_NOT_READY);
SAME(SP_CU_CAPTURE_IMPLICIT, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
SAME(SP_CU_NOT_CAPTURING, CU_STREAM_CAPTURE_STATUS_NONE);
SAME(SP_CU_CAPTURE_RELAXED, CU_STREAM_CAPTURE_MODE_RELAXED);
SAME(SP_CU_EVENT_DEFAULT, CU_EVENT_DEFAULT);
SAME(SP_CU_UUID_SIZE, sizeof(CUuuid));

SAME(SP_NVML_SUCCESS, NVML_SUCCESS);
SAME(SP_NVML_NOT_AVAILABLE, NVML_VALUE_NOT_AVAILABLE);
SAME_FIELD(sp_nvml_utilization, nvmlUtilization_t, gpu);
SAME_FIELD(sp_nvml_memory, nvmlMemory_t, total);
SAME_FIELD(sp_nvml_memory, nvmlMemory_t, used);
SAME_FIELD(sp_nvml_process, nvmlProcessInfo_t, pid);
SAME_FIELD(sp_nvml_process, nvmlProcessInfo_t, usedGpuMemory);

SAME(SP_NVTX_VERSION, NVTX_VERSION);
SAME(SP_NVTX_CALLBACKS, NVTX_ETID_CALLBACKS);
SAME(SP_NVTX_VERSION_INFO, NVTX_ETID_VERSIONINFO);
SAME(SP_NVTX_CORE, NVTX_CB_MODULE_CORE);
SAME(SP_NVTX_MODULES, NVTX_CB_MODULE_SIZE);
SAME(SP_NVTX_RANGE_START, NVTX_CBID_CORE_RangeStartA);
SAME(SP_NVTX_RANGE_END, NVTX_CBID_CORE_RangeEnd);
SAME(SP_NVTX_RANGE_PUSH, NVTX_CBID_CORE_RangePushA);
SAME(SP_NVTX_RANGE_POP, NVTX_CBID_CORE_RangePop);
SAME_FIELD(sp_nvtx_callbacks, NvtxExportTableCallbacks, GetModuleFunctionTable);
SAME_FIELD(sp_nvtx_version_info, NvtxExportTableVersionInfo, version);
SAME_FIELD(sp_nvtx_version_info, NvtxExportTableVersionInfo, SetInjectionNvtxVersion);

#define sp_nvml_utilization nvmlUtilization_st
#define sp_nvml_memory nvmlMemory_st
#define sp_nvml_process nvmlProcessInfo_v2_st
SP_NVML_FUNCTIONS(CHECK)

/* Its one range shows what NVIDIA's own client makes of the tests' tool. */
int main(void)
{
    const unsigned sizes[] = SP_NVTX_MODULE_SIZES;
    for (unsigned module = SP_NVTX_CORE; module < SP_NVTX_MODULES; module++) {
        unsigned size = 0;
        nvtxEtiGetModuleFunctionTable_v3((NvtxCallbackModule)module, NULL, &size);
        if (size != sizes[module] || size > SP_NVTX_MOST_FUNCTIONS)
            return 1;
    }
    nvtxRangePushA("theirs");
    nvtxRangePop();
    return SP_CU_STREAM_PER_THREAD != CU_STREAM_PER_THREAD ||
           SP_GPU_LEGACY_STREAM != CU_STREAM_LEGACY;
}
