/* The journal's blocks on GPUs. They extend format.h. */
#ifndef SP_JOURNAL_GPU_FORMAT_H
#define SP_JOURNAL_GPU_FORMAT_H

#include "runtime/journal/format.h"

/* Why something was not measured. */
enum sp_gpu_cause {
    SP_GPU_MEASURED,
    SP_GPU_NO_CONTEXT, /* the thread had none; this concerns nobody unless it gets one */
    SP_GPU_LATE_CONTEXT,
    SP_GPU_OTHER_CONTEXT,
    SP_GPU_CAPTURING,
    SP_GPU_OTHER_STREAM,
    SP_GPU_BACKLOG,
    SP_GPU_UNRESOLVED,
    SP_GPU_CUT_SHORT,
    SP_GPU_FAILED,
    SP_GPU_OLD_DRIVER,
    SP_GPU_FORKED,
    SP_GPU_NO_NVML,
    SP_GPU_NO_PLUGIN,
    SP_GPU_CAUSES
};

struct sp_gpu_state_block {
    struct sp_block block;
    _Atomic uint32_t causes;   /* a bit for each enum sp_gpu_cause that came up */
    _Atomic int32_t in_flight; /* calls that have ended, and whose time is not known yet */
};

/* The device times of one node's calls on one device. */
struct sp_gpu_total_block {
    struct sp_block block;
    uint32_t lane, node;
    alignas(16) uint64_t calls; /* stored in a pair with `total_ns` */
    uint64_t total_ns;
    uint64_t min_ns, max_ns;
    int32_t device;
};

/* SP_BLOCK_GPU_TIMES is a window of these, for all lanes, in the order in which they became known.
 * Its chunk says how far it is filled, and has this `lane` in the events file. The window is stale
 * if the file has a chunk of its sequence number. */
struct sp_gpu_time {
    uint32_t lane, node;
    uint64_t start; /* of the call, in ticks */
    int64_t gpu_ns;
    int32_t device, reserved;
};

enum {
    SP_GPU_CHUNK = 1 << 29,
    SP_GPU_TIME_WORDS = sizeof(struct sp_gpu_time) / sizeof(uint64_t),
    SP_FILE_GPU_TIME_SIZE = 32, /* in the HDF5 file, which is what --max-size counts */
};

/* Readings of a device, added up. What is not known is -1. */
struct sp_gpu_usage {
    alignas(16) int64_t readings; /* of the utilisation; stored in a pair with their sum */
    int64_t percent_sum;
    int64_t device_bytes, process_bytes; /* peaks */
};

struct sp_gpu_device_block {
    struct sp_block block;
    int32_t device, reserved;
    struct sp_gpu_usage usage;
    int64_t total_bytes;
    char name[96], uuid[48];
};

/* The readings from `start` until the device's next such block. */
struct sp_gpu_sample_block {
    struct sp_block block;
    int32_t device, reserved;
    struct sp_gpu_usage usage;
    uint64_t start;
};

static_assert(sizeof(struct sp_gpu_total_block) <= SP_BLOCK_ALIGNMENT, "the format is fixed");
static_assert(sizeof(struct sp_gpu_sample_block) <= SP_BLOCK_ALIGNMENT, "the format is fixed");
static_assert(sizeof(struct sp_gpu_time) == 32, "the format is fixed");

#endif
