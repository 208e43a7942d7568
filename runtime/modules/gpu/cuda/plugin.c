#include "runtime/base/install.h"
#include "runtime/modules/gpu/cuda/driver.h"
#include "runtime/modules/gpu/cuda/parts.h"

SP_PLUGIN(struct sp_gpu_plugin) = {
    .open = sp_driver_open,
    .timer = {sp_timer_start, sp_timer_stop, sp_timer_cancel, sp_timer_has_context,
              sp_timer_collect},
    .has_nvml = sp_devices_have_nvml,
    .read_devices = sp_devices_read,
    .attach_nvtx = sp_nvtx_attach,
    .begin_range = sp_nvtx_begin,
    .end_range = sp_nvtx_end,
};
