/* What scope_profiler.h declares under SP_DISABLE_PROFILING; include that, not this. Calls report
 * success, so that a program which checks them runs as before. */
#ifndef SCOPE_PROFILER_DISABLED_H
#define SCOPE_PROFILER_DISABLED_H

#include <string.h>
#include <sys/time.h>
#include <time.h>

#define SP_UNUSED __attribute__((unused))
#define SP_RETURNS(value, function)                                                                \
    static inline function                                                                         \
    {                                                                                              \
        return value;                                                                              \
    }

SP_RETURNS(0, int sp_region(const char *name SP_UNUSED))
SP_RETURNS(0, int sp_region_at(const char *name SP_UNUSED, const char *file SP_UNUSED,
                               int line SP_UNUSED))
SP_RETURNS("", const char *sp_region_name(int region SP_UNUSED))
SP_RETURNS(SP_OK, int sp_begin(int region SP_UNUSED))
SP_RETURNS(SP_OK, int sp_begin_on_stream(int region SP_UNUSED, void *stream SP_UNUSED))
SP_RETURNS(SP_OK, int sp_end(int region SP_UNUSED))
SP_RETURNS(SP_OK, int sp_init(const char *prefix SP_UNUSED, int rank SP_UNUSED))
SP_RETURNS(SP_OK, int sp_finalize(void))
SP_RETURNS(SP_OK, int sp_reset(void))
SP_RETURNS(SP_OK, int sp_flush(void))
SP_RETURNS(0, int64_t sp_num_calls(int region SP_UNUSED))
SP_RETURNS("", const char *sp_output_path(void))
SP_RETURNS(SP_OK, int sp_pin(const char *mode SP_UNUSED))
SP_RETURNS(SP_OK, int sp_start_sampling(int hz SP_UNUSED))
SP_RETURNS(0, int sp_is_active(void))
SP_RETURNS("profiling is compiled out", const char *sp_error_string(int status SP_UNUSED))

static inline int sp_get_region_stats(int region SP_UNUSED, sp_region_stats *stats)
{
    if (stats)
        memset(stats, 0, sizeof *stats);
    return SP_OK;
}

/* Programs time their own work with it. Strict ISO C hides the monotonic clock. */
static inline int64_t sp_now_ns(void)
{
#ifdef CLOCK_MONOTONIC
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
#else
    struct timeval now;
    gettimeofday(&now, NULL);
    return now.tv_sec * INT64_C(1000000000) + now.tv_usec * 1000;
#endif
}

#undef SP_RETURNS
#undef SP_UNUSED

#endif
