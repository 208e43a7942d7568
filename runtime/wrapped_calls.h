/* How a wrapper records a call of another library as a region. Not installed. Thread-safe, not
 * signal-safe, not collective, and errno is kept.
 *
 *     struct sp_wrapped_call call;
 *     if (!sp_file_call_begin(&call, region))
 *         return next(arguments);
 *     result = next(arguments);
 *     sp_file_call_end(&call, true);
 *
 * A call reaches the runs that record its class; see sp_channels_record_calls(). Outside the
 * library, these functions are in its table. */
#ifndef SP_WRAPPED_CALLS_H
#define SP_WRAPPED_CALLS_H

#include <stdbool.h>
#include <stdint.h>

#include "runtime/base/compiler.h"

/* Nesting is judged for each class: write() inside MPI_File_write() is recorded, and MPI_Bcast()
 * inside it is not. */
enum sp_call_class { SP_CLASS_MPI, SP_CLASS_FILE, SP_CLASS_OPENMP, SP_CLASS_NCCL, SP_CALL_CLASSES };

enum { SP_MAX_CALL_LANES = 32 };

/* One call, on its thread's stack. Its end fills in when it ran, in ticks, and the `count` call
 * paths at which it was recorded. */
struct sp_wrapped_call {
    uint64_t start, end;
    int region, count;
    struct {
        struct sp_lane *lane;
        uint32_t node;
    } places[SP_MAX_CALL_LANES];
};

/* Each enters the region. It returns false, and no end may follow, inside another call of its class
 * or during the profiler's own work. A class has its own functions, so no call pays for a choice.
 */
typedef bool sp_wrapped_begin(struct sp_wrapped_call *call, int region);
SP_PRIVATE sp_wrapped_begin sp_mpi_call_begin, sp_file_call_begin, sp_openmp_call_begin,
    sp_nccl_call_begin;

/* A call that is not listed counts in the statistics, but has no event in the timeline. */
typedef void sp_wrapped_end(struct sp_wrapped_call *call, bool is_listed);
SP_PRIVATE sp_wrapped_end sp_mpi_call_end, sp_file_call_end, sp_openmp_call_end, sp_nccl_call_end;

/* Returns the region of a wrapped function. `tags` are comma-separated, and `category` is a word of
 * journal/category.h. All three are copied. */
SP_PRIVATE int sp_wrapped_region(const char *name, const char *tags, const char *category);

#endif
