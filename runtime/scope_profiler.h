/* scope-profiler's C interface.
 *
 *     int solve = sp_region("solve");
 *     sp_begin(solve);
 *     ...
 *     sp_end(solve);
 *
 * Under scope-launch nothing more is needed. Without it, regions are recorded between sp_init()
 * and sp_finalize(), and do nothing at other times. With SP_DISABLE_PROFILING defined, all calls
 * compile to nothing and the library is not needed.
 *
 * Every function is thread-safe, keeps errno, and copies the strings that it is given. None may be
 * called from a signal handler. Only sp_finalize() is collective. */
#ifndef SCOPE_PROFILER_H
#define SCOPE_PROFILER_H

#include <stdint.h>

#define SP_API __attribute__((visibility("default")))

#define SP_INVALID_REGION (-1)

/* What the functions below return, unless they say otherwise. Ignoring it is safe. */
enum sp_status {
    SP_OK = 0,
    SP_ERR_INACTIVE = 1, /* nothing is recording */
    SP_ERR_NO_CLOCK = 2,
    SP_ERR_NO_MEMORY = 3,
    SP_ERR_IO = 4,
    SP_ERR_UNMATCHED_END = 5,
    SP_ERR_OPEN_SCOPES = 6,
    SP_ERR_UNSUPPORTED = 7,
    SP_ERR_INVALID_ARGUMENT = 8
};

/* A region's completed calls. With no calls, the times are 0. */
typedef struct sp_region_stats {
    int64_t calls, total_ns, min_ns, max_ns;
} sp_region_stats;

enum sp_output_format { SP_OUTPUT_HDF5 = 0, SP_OUTPUT_TRACE = 1 };

#define SP_REGION_AT(name) sp_region_at((name), __FILE__, __LINE__)

#ifdef SP_DISABLE_PROFILING
#include "scope_profiler_disabled.h"
#else

#ifdef __cplusplus
extern "C" {
#endif

/* Returns the id of the region with this UTF-8 name, or SP_INVALID_REGION for NULL. An id is valid
 * in all threads for the life of the process, also when it was made before sp_init(). */
SP_API int sp_region(const char *name);

/* Returns a region's id as sp_region() does, and stores where the region is in the source. The
 * first place given stays. */
SP_API int sp_region_at(const char *name, const char *file, int line);

/* Returns the region's name, which lasts as long as the process, or NULL for an invalid id. */
SP_API const char *sp_region_name(int region);

/* Enters a region on the calling thread. Regions nest, and may recurse. */
SP_API int sp_begin(int region);

/* Enters a region, and with --gpu times this call on a cudaStream_t or CUstream of the current
 * device, which must last until the call's sp_end(). NULL is the default stream, as for sp_begin().
 */
SP_API int sp_begin_on_stream(int region, void *stream);

/* Leaves a region on the thread that entered it. If regions inside it are still open, they end
 * too; if it is not open, nothing changes. Both mistakes return SP_ERR_UNMATCHED_END, warn once,
 * and are counted in the profile. */
SP_API int sp_end(int region);

/* Starts recording into "<prefix>.h5", one file for the whole job. NULL means the default name.
 * The SCOPE_PROFILER_* variables give the other options. `rank` counts only where neither MPI nor
 * the job's launcher gives one. Under scope-launch, the launcher's profile is written as well. */
SP_API int sp_init(const char *prefix, int rank);

/* Ends what sp_init() started and writes the file. Collective over the ranks that called
 * sp_init(), though it never waits for them without bound. It may come before or after
 * MPI_Finalize(); if it is left out, it runs at exit. */
SP_API int sp_finalize(void);

/* Drops what this process has recorded since sp_init(). Open regions go on, counted from now. The
 * launcher's profile keeps everything: with only that, it returns SP_ERR_UNSUPPORTED. */
SP_API int sp_reset(void);

/* Sends this process's journal to the disk, so that what is recorded survives the node's failure
 * and scope-merge sees it from other nodes. Recording goes on. Like the next three, it is about the
 * run of sp_init(), or without one, the launcher's. */
SP_API int sp_flush(void);

/* Sums the region over this process's threads and call paths, in time proportional to their
 * number. `total_ns` counts only the outermost call of a recursion. A failure zeroes `stats`. */
SP_API int sp_get_region_stats(int region, sp_region_stats *stats);

/* Returns `calls` of the above, or -1 if that fails. */
SP_API int64_t sp_num_calls(int region);

/* Returns the profile's absolute path, which lasts as long as the process, or "" if there is none.
 * After sp_finalize() it is the file that was written. */
SP_API const char *sp_output_path(void);

/* Returns the node's monotonic clock in nanoseconds, whether or not anything is recording. */
SP_API int64_t sp_now_ns(void);

/* Binds this process to its share of the node, as scope-launch --pin does. `mode` is "auto",
 * "cores", "numa", "sockets" or "none". Call it before starting threads. */
SP_API int sp_pin(const char *mode);

/* Samples the stack of every thread `hz` times for each second of its CPU time, until the run of
 * sp_init() and the launcher's end. `hz` is at most 10000, and 0 means 100. */
SP_API int sp_start_sampling(int hz);

/* Returns 1 while regions are being recorded, else 0. */
SP_API int sp_is_active(void);

/* Describes a status. The text is static. */
SP_API const char *sp_error_string(int status);

/* Reserved: the entry of scope-profiler's own MPI wrappers and Python package. What it returns
 * differs from build to build, and is of no use to a program. */
SP_API const void *sp_internal(void);

#ifdef __cplusplus
}
#endif

#endif /* SP_DISABLE_PROFILING */

/* For programs that choose a format: HDF5 is the only one. */

static inline int sp_hdf5_available(void)
{
    return 1;
}

static inline enum sp_output_format sp_default_output_format(void)
{
    return SP_OUTPUT_HDF5;
}

static inline enum sp_output_format sp_current_output_format(void)
{
    return SP_OUTPUT_HDF5;
}

static inline int sp_set_output_format(int format)
{
    return format == SP_OUTPUT_HDF5 ? SP_OK : SP_ERR_UNSUPPORTED;
}

#endif
