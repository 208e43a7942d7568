/* An NVTX tool that prints each range. It takes the protocol from NVIDIA's headers. */
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

static int push(const char *name)
{
    return dprintf(1, "push %s\n", name);
}

static int pop(void)
{
    return dprintf(1, "pop\n");
}

static uint64_t start(const char *name)
{
    static atomic_int last;
    int range = ++last;
    dprintf(1, "start %d %s\n", range, name);
    return (uint64_t)range;
}

static void end(uint64_t range)
{
    dprintf(1, "end %d\n", (int)range);
}

int InitializeInjectionNvtx2(const void *(*get_export_table)(uint32_t))
{
    const NvtxExportTableCallbacks *callbacks = get_export_table(NVTX_ETID_CALLBACKS);
    NvtxFunctionPointer **table;
    unsigned size;
    if (callbacks->struct_size < sizeof *callbacks)
        return 0;
    /* A real tool fills in every module. The core comes last here. */
    for (unsigned module = NVTX_CB_MODULE_SIZE - 1; module >= NVTX_CB_MODULE_CORE; module--) {
        if (!callbacks->GetModuleFunctionTable(module, &table, &size))
            return 0;
        for (unsigned i = 1; i < size; i++)
            *table[i] = NULL;
    }
    *table[NVTX_CBID_CORE_RangePushA] = (NvtxFunctionPointer)push;
    *table[NVTX_CBID_CORE_RangePop] = (NvtxFunctionPointer)pop;
    *table[NVTX_CBID_CORE_RangeStartA] = (NvtxFunctionPointer)start;
    *table[NVTX_CBID_CORE_RangeEnd] = (NvtxFunctionPointer)end;
    return 1;
}
