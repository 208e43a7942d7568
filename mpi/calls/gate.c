#include "mpi/calls/gate.h"

#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

#include "mpi/calls/parameters.h"
#include "mpi/calls/plugin.h"
#include "mpi/calls/unrecorded.h"
#include "runtime/base/compiler.h"
#include "runtime/base/install.h"
#include "runtime/base/interpose.h"
#include "runtime/base/stack.h"
#include "runtime/internal/link.h"

/* Open MPI's Fortran bindings, and other tools, call the PMPI_ spelling. */
enum spelling { PLAIN, PROFILING, SPELLINGS };

static const char *const profiling_names[SP_CALLS] = {
#define WRAPPER(name, ...) "PMPI_" #name,
#include "mpi/calls/table.h"
};

static _Atomic sp_function targets[SP_CALLS][SPELLINGS]; /* NULL until it is needed */
static void *originals[SP_CALLS][SPELLINGS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static enum { UNTRIED, OPEN, SHUT } state;
static const struct sp_calls_plugin *plugin;
static atomic_bool knows_of_start; /* we have seen MPI_Init(), or have looked for it */

static const char *name_of(enum sp_call call, enum spelling spelling)
{
    return profiling_names[call] + (spelling == PLAIN);
}

static int fail_without_mpi(void)
{
    return SP_NO_MPI;
}

static bool says_yes(const char *question)
{
    int (*ask)(int *);
    int answer = 0;
    return (*(void **)&ask = sp_next_definition_anywhere(question)) && ask(&answer) == 0 && answer;
}

void sp_gate_expect_init(void)
{
    knows_of_start = true;
}

/* MPI_Session_init() cannot be wrapped, for the same reason as the forms with large counts. */
static void check_start(void *context)
{
    (void)context;
    if (sp_next_definition_anywhere("PMPI_Session_init") && !says_yes("PMPI_Initialized") &&
        sp_library_link())
        sp_library.hook_mpi_used_without_init();
}

static sp_function find_target(enum sp_call call, enum spelling spelling)
{
    sp_function found = (sp_function)sp_next_definition_anywhere(name_of(call, spelling));
    sp_function present = NULL;
    if (!found)
        return (sp_function)fail_without_mpi;
    if (!atomic_exchange(&knows_of_start, true))
        sp_stack_call(SP_STACK_SMALL, check_start, NULL);
    return atomic_compare_exchange_strong(&targets[call][spelling], &present, found) ? found
                                                                                     : present;
}

static_assert(sizeof(uintptr_t) == sizeof(int64_t), "an MPI_Offset must fit in a WORD");

/* The first call has a function of its own, so that all later ones are one load and one jump. */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and lists
#define ENTRY(symbol, call, spelling, parameters)                                                  \
    static SP_COLD int first_##symbol(EACH(WORD, parameters))                                      \
    {                                                                                              \
        return ((__typeof__(&first_##symbol))find_target(call, spelling))parameters;               \
    }                                                                                              \
    BY_COUNTS(SP_API, static) int symbol(EACH(WORD, parameters))                                   \
    {                                                                                              \
        sp_function target = atomic_load_explicit(&targets[call][spelling], memory_order_acquire); \
        return (target ? (__typeof__(&symbol))target : first_##symbol)parameters;                  \
    }
// NOLINTEND(bugprone-macro-parentheses)
#define WRAPPER(name, parameters, ...)                                                             \
    ENTRY(MPI_##name, SP_CALL_##name, PLAIN, parameters)                                           \
    ENTRY(PMPI_##name, SP_CALL_##name, PROFILING, parameters)
#include "mpi/calls/table.h"

/* The forms with large counts are not exported, since mpi4py asks the linker whether MPI has them.
 * Once we know that it does, the objects that import them are pointed here, and so are MPI's own
 * symbols, for the objects that are loaded later. */
static const sp_function unexported[SP_CALLS][SPELLINGS] = {
#define WRAPPER(name, ...)                                                                         \
    {BY_COUNTS(NULL, (sp_function)MPI_##name), BY_COUNTS(NULL, (sp_function)PMPI_##name)},
#include "mpi/calls/table.h"
};

static void interpose_unexported(void *library)
{
    static struct sp_wrapper wrappers[SP_CALLS * SPELLINGS + 1];
    struct sp_wrapper *row = wrappers;
    for (int call = SP_CALLS - 1; unexported[call][PLAIN]; call--) {
        /* Another tool that defines PMPI_X may yet look for MPI's, and must not find us. */
        bool is_mpis = originals[call][PROFILING] == dlsym(library, name_of(call, PROFILING));
        for (int spelling = PROFILING; spelling >= PLAIN; spelling--)
            if (plugin->wrappers[call] && targets[call][spelling] == plugin->wrappers[call])
                *row++ =
                    (struct sp_wrapper){.name = name_of(call, spelling),
                                        .redirect = is_mpis ? SP_REDIRECT_ALL : SP_REDIRECT_CALLS,
                                        .function = (void *)unexported[call][spelling],
                                        .next = &originals[call][spelling]};
    }
    sp_interpose(&(struct sp_interposer){.wrappers = wrappers});
}

void sp_gate_interpose(void)
{
    enum { OTHERS = 4 };
    static const char *const others[OTHERS] = {"PMPI_Init", "PMPI_Init_thread", "PMPI_Finalize",
                                               "PMPI_Pcontrol"};
    static struct sp_wrapper wrappers[(SP_CALLS + OTHERS) * SPELLINGS + 1];
    struct sp_wrapper *row = wrappers;
    for (int i = 0; i < SP_CALLS + OTHERS; i++) {
        const char *name = i < SP_CALLS ? profiling_names[i] : others[i - SP_CALLS];
        *row++ = (struct sp_wrapper){.name = name, .redirect = SP_REDIRECT_CALLS};
        *row++ = (struct sp_wrapper){.name = name + 1, .redirect = SP_REDIRECT_CALLS};
    }
    void *library = dlopen(SP_MPI_SONAME, RTLD_LAZY | RTLD_NOLOAD);
    if (library)
        sp_interpose(&(struct sp_interposer){.wrappers = wrappers, .library = library});
}

/* Returns a handle of the build's MPI library, if that is the one that the program uses. */
static void *find_own_mpi(struct sp_error *error)
{
    static const char probe[] = "PMPI_Initialized";
    void *library = dlopen(SP_MPI_SONAME, RTLD_LAZY | RTLD_NOLOAD);
    void *used = sp_next_definition_anywhere(probe);
    if (library && dlsym(library, probe) == used)
        return library;
    Dl_info other;
    sp_fail(error,
            "the program uses %s, and scope-profiler was built for another MPI (" SP_MPI_SONAME
            "); build it with the program's mpicc",
            dladdr(used, &other) ? other.dli_fname : "its own MPI");
    return NULL;
}

/* Where another tool defines MPI_X, it keeps its place, and we record the PMPI_X that it calls. */
static void redirect(void *library)
{
    sp_function next[SP_CALLS] = {0};
    for (int call = 0; call < SP_CALLS && plugin->wrappers[call]; call++) {
        for (int spelling = 0; spelling < SPELLINGS; spelling++) {
            void *found = dlsym(RTLD_NEXT, name_of(call, spelling));
            originals[call][spelling] = found ? found : dlsym(library, name_of(call, spelling));
        }
        next[call] = (sp_function)originals[call][PROFILING];
    }
    plugin->start(next);
    for (int call = 0; call < SP_CALLS; call++) {
        if (!next[call])
            continue;
        targets[call][PROFILING] = plugin->wrappers[call];
        if (originals[call][PLAIN] == dlsym(library, name_of(call, PLAIN)))
            targets[call][PLAIN] = plugin->wrappers[call];
    }
    interpose_unexported(library);
    sp_unrecorded_watch(library);
}

void sp_gate_open(void)
{
    pthread_mutex_lock(&lock);
    if (state == UNTRIED && says_yes("PMPI_Initialized") && !says_yes("PMPI_Finalized")) {
        struct sp_error error;
        void *library = find_own_mpi(&error);
        plugin = library ? sp_plugin_load("calls", &error) : NULL;
        if (plugin)
            redirect(library);
        else
            sp_library.hook_mpi_calls_lost(error.text);
        state = plugin ? OPEN : SHUT;
        dlerror();
    }
    pthread_mutex_unlock(&lock);
}

void sp_gate_close(void)
{
    pthread_mutex_lock(&lock);
    for (int call = 0; state == OPEN && call < SP_CALLS; call++)
        for (int spelling = 0; spelling < SPELLINGS; spelling++)
            targets[call][spelling] = (sp_function)originals[call][spelling];
    if (state == OPEN)
        plugin->stop();
    state = SHUT;
    pthread_mutex_unlock(&lock);
}
