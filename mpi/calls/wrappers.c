/* The plugin "calls": a function for each row of table.h. */
#include <assert.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

#include "mpi/calls/messages.h"
#include "mpi/calls/next.h"
#include "mpi/calls/parameters.h"
#include "mpi/calls/plugin.h"
#include "mpi/calls/reads.h"
#include "mpi/calls/requests.h"
#include "runtime/base/compiler.h"
#include "runtime/base/install.h"
#include "runtime/internal/link.h"
#include "runtime/journal/category.h"

#if MPI_VERSION < 4
#define SP_WITHOUT_LARGE_COUNTS
#endif

static int regions[SP_CALLS];

/* An error handler may throw a C++ exception through the wrapper. */
static inline void end_if_open(struct sp_wrapped_call *const *call)
{
    if (*call)
        sp_library.mpi_call_end(*call, true);
}

/* A callback's calls are not recorded, but the requests that they end are still followed.
 * A call of all zeros reaches no run. */
#define IS_ON_REQUESTS(call) ((call) >= SP_CALL_Start && (call) <= SP_CALL_Request_get_status)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are statements and lists
#define WRAPPER(name, parameters, before, is_listed, after)                                        \
    static SP_COLD int follow_##name(EACH(DECLARE, parameters))                                    \
    {                                                                                              \
        enum { IS_NESTED = true };                                                                 \
        __typeof__(PMPI_##name) *real = SP_NEXT(name);                                             \
        struct sp_wrapped_call call __attribute__((unused)) = {0};                                 \
        before;                                                                                    \
        int result = real parameters;                                                              \
        after;                                                                                     \
        return result;                                                                             \
    }                                                                                              \
    static int wrap_##name(EACH(DECLARE, parameters))                                              \
    {                                                                                              \
        enum { IS_NESTED = false };                                                                \
        static_assert(                                                                             \
            __builtin_types_compatible_p(__typeof__(PMPI_##name), __typeof__(wrap_##name)),        \
            "the row differs from mpi.h");                                                         \
        __typeof__(PMPI_##name) *real = SP_NEXT(name);                                             \
        struct sp_wrapped_call call;                                                               \
        if (!sp_library.mpi_call_begin(&call, regions[SP_CALL_##name]))                            \
            return (IS_ON_REQUESTS(SP_CALL_##name) ? follow_##name : real)parameters;              \
        struct sp_wrapped_call *open __attribute__((cleanup(end_if_open))) = &call;                \
        before;                                                                                    \
        int result = real parameters;                                                              \
        open = NULL;                                                                               \
        atomic_load_explicit(&sp_end_call, memory_order_relaxed)(&call, is_listed);                \
        after;                                                                                     \
        return result;                                                                             \
    }
// NOLINTEND(bugprone-macro-parentheses)
#include "mpi/calls/table.h"

static void start(const sp_function functions[SP_CALLS])
{
    static const struct {
        const char *text;
        size_t suffix; /* both forms of a call are one region */
    } names[SP_CALLS] = {
#define WRAPPER(name, ...) [SP_CALL_##name] = {"MPI_" #name, BY_COUNTS(0, sizeof "_c" - 1)},
#include "mpi/calls/table.h"
    };
    sp_library_link(); /* succeeds, since the preload is of this build and has linked */
    memcpy(sp_next_functions, functions, sizeof sp_next_functions);
    for (int call = 0; call < SP_CALLS && names[call].text; call++) {
        char name[64];
        int length = (int)(strlen(names[call].text) - names[call].suffix);
        snprintf(name, sizeof name, "%.*s", length, names[call].text);
        regions[call] = sp_library.wrapped_region(name, "mpi", sp_category_of_mpi_call(name));
    }
    int level = MPI_THREAD_MULTIPLE;
    PMPI_Query_thread(&level);
    sp_handles_are_shared = level == MPI_THREAD_MULTIPLE;
    sp_requests_start();
}

SP_PLUGIN(struct sp_calls_plugin) = {
    .start = start,
    .stop = sp_requests_stop,
#define WRAPPER(name, ...) .wrappers[SP_CALL_##name] = (sp_function)wrap_##name,
#include "mpi/calls/table.h"
};
