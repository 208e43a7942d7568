/* The plugin "papi": PAPI's events of the CPU.
 *
 * Each thread that exists at the start gets a set which its descendants inherit, and the rank's
 * counts are their sum. A thread with regions of its own gets a second set. Both are pinned and
 * never multiplexed, and the kernel serves the older first: where the counters do not suffice for
 * two, the thread's own set fails and the rank's counts stay whole. */
#include <papi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "counters/backend.h"
#include "counters/group/names.h"
#include "counters/papi/event_set.h"
#include "runtime/base/ascii.h"
#include "runtime/base/files.h"
#include "runtime/base/install.h"

#define PMU_FOLDER "/sys/bus/event_source/devices"

static int codes[SP_PAPI_MAX_EVENTS];
static size_t code_count;
static int code_of_event[SP_MAX_COUNTERS]; /* an index in `codes`, or -1 */
static size_t event_count;

static struct sp_papi_set *rank_sets;
static size_t rank_set_count;
static pthread_mutex_t rank_lock = PTHREAD_MUTEX_INITIALIZER;

static _Thread_local struct sp_papi_set *own_set;
static _Thread_local bool has_tried_own_set;
static pthread_mutex_t making_lock = PTHREAD_MUTEX_INITIALIZER;

static unsigned long thread_id(void)
{
    return (unsigned long)pthread_self();
}

static size_t count_variables(char *const *variables)
{
    size_t count = 0;
    while (variables && variables[count])
        count++;
    return count;
}

static bool has_entry(char *const *variables, const char *entry)
{
    for (; *variables; variables++)
        if (*variables == entry)
            return true;
    return false;
}

/* Some of PAPI's components set variables for the libraries that they load. */
static void restore_environment(char *const *before)
{
    for (size_t i = count_variables(environ); i-- > 0;) {
        char name[256];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(environ[i], "="), environ[i]);
        if (!has_entry(before, environ[i]))
            unsetenv(name);
    }
    for (; environ && *before; before++)
        if (!has_entry(environ, *before))
            putenv(*before);
}

static int initialise(struct sp_error *error)
{
    size_t count = count_variables(environ);
    char **before = (char **)calloc(count + 1, sizeof *before);
    if (!before)
        return sp_fail(error, "out of memory");
    for (size_t i = 0; i < count; i++)
        before[i] = environ[i];
    int version = PAPI_library_init(PAPI_VER_CURRENT);
    restore_environment(before);
    free((void *)before);
    if (version != PAPI_VER_CURRENT || PAPI_thread_init(thread_id) != PAPI_OK)
        return sp_fail(error, "the library does not start");
    return 0;
}

static bool is_preset(const char *name)
{
    PAPI_event_info_t info;
    int code = PAPI_PRESET_MASK;
    do {
        if (PAPI_get_event_info(code, &info) == PAPI_OK && sp_is_alike(info.symbol, name))
            return true;
    } while (PAPI_enum_event(&code, PAPI_ENUM_EVENTS) == PAPI_OK);
    return false;
}

/* PAPI counts in user mode, where these would silently stay 0. */
static bool is_kernel_only(const char *name)
{
    return sp_has_alike(name, "CONTEXT-SWITCHES") || sp_has_alike(name, "CONTEXT_SWITCHES") ||
           sp_has_alike(name, "MIGRATIONS") || sp_is_alike(name, "CS") ||
           sp_name_ends(name, "::CS");
}

/* Returns the event's index in `codes`, or -1. */
static int try_event(struct sp_papi_set *trial, const char *name)
{
    int code;
    if (is_kernel_only(name) || PAPI_event_name_to_code(name, &code) != PAPI_OK)
        return -1;
    for (size_t i = 0; i < code_count; i++)
        if (codes[i] == code)
            return (int)i;
    if (code_count == SP_PAPI_MAX_EVENTS || PAPI_add_event(trial->handle, code) != PAPI_OK)
        return -1;
    codes[code_count] = code;
    return (int)code_count++;
}

static int explain_failure(const char *name, struct sp_error *error)
{
    const PAPI_component_info_t *cpu = PAPI_get_component_info(0);
    int code;
    if (is_kernel_only(name))
        return sp_fail(error, "%s happens in the kernel, where it does not count; use the group OS",
                       name);
    if (cpu && cpu->disabled)
        return sp_fail(error, "cannot use this CPU (%.200s)", cpu->disabled_reason);
    if (PAPI_event_name_to_code(name, &code) == PAPI_OK && PAPI_get_event_component(code) > 0)
        return sp_fail(error, "%s is not an event of the CPU's cores", name);
    struct sp_papi_set alone;
    if (PAPI_event_name_to_code("PAPI_TOT_INS", &code) != PAPI_OK ||
        sp_papi_set_start(&alone, 0, &code, 1) != PAPI_OK)
        return sp_fail(error, "cannot count %s, nor any hardware event (no PMU, or no permission)",
                       name);
    sp_papi_set_destroy(&alone);
    return sp_fail(error, "cannot count %s on this CPU%s", name,
                   code_count ? ", or not beside the other events" : "");
}

/* Takes the first alternative that can be counted. */
static int settle_event(struct sp_setup *setup, size_t index, struct sp_papi_set *trial,
                        struct sp_error *error)
{
    struct sp_group_event *event = &setup->events.at[index];
    char alternatives[SP_GROUP_TEXT_SIZE];
    memcpy(alternatives, event->name, sizeof alternatives);
    code_of_event[index] = -1;
    for (char *rest = alternatives; rest && code_of_event[index] < 0;) {
        char *name = strsep(&rest, "|");
        if (sp_name_starts(name, "PAPI_")) {
            sp_name_to_upper(name);
            setup->is_misspelt = !is_preset(name);
            if (setup->is_misspelt)
                return sp_fail(error, "there is no preset %s (papi_avail lists them)", name);
        }
        code_of_event[index] = trial ? try_event(trial, name) : -1;
        if (code_of_event[index] >= 0 || name == alternatives)
            snprintf(event->name, sizeof event->name, "%s", name);
    }
    if (code_of_event[index] < 0 && event->required)
        return explain_failure(alternatives, error);
    if (code_of_event[index] < 0) {
        event->state = SP_EVENT_ABSENT;
        sp_setup_note(setup, "PAPI: %s is absent: this CPU lacks it, or has no counter left for it",
                      event->name);
    } else if (strcmp(event->name, alternatives) != 0) {
        sp_setup_note(setup, "PAPI: %s stands in for %s, which cannot be counted here", event->name,
                      alternatives);
    }
    return 0;
}

/* The required events go first, while counters are still free. */
static int settle_events(struct sp_setup *setup, struct sp_error *error)
{
    struct sp_papi_set trial;
    bool can_count = sp_papi_set_create(&trial, 0) == PAPI_OK;
    int result = 0;
    event_count = setup->events.count;
    for (int required = 1; required >= 0; required--)
        for (size_t i = 0; i < event_count && result == 0; i++)
            if (setup->events.at[i].required == required)
                result = settle_event(setup, i, can_count ? &trial : NULL, error);
    if (result == 0 && code_count == 0)
        result = explain_failure(setup->events.at[0].name, error);
    if (can_count)
        sp_papi_set_destroy(&trial);
    return result;
}

static int follow_thread(const char *name, void *context)
{
    struct sp_error *error = context;
    pid_t thread = (pid_t)strtol(name, NULL, 10);
    struct rlimit files;
    if (rank_set_count > 0 && getrlimit(RLIMIT_NOFILE, &files) == 0 &&
        (rank_set_count + 1) * rank_sets->descriptor_count > files.rlim_cur / 2)
        return sp_fail(error, "this many threads need more descriptors than ulimit -n can spare");
    struct sp_papi_set *grown = reallocarray(rank_sets, rank_set_count + 1, sizeof *rank_sets);
    if (!grown)
        return sp_fail(error, "out of memory");
    rank_sets = grown;
    int result = sp_papi_set_start(&rank_sets[rank_set_count], thread, codes, code_count);
    char path[PATH_MAX];
    sp_path(path, "/proc/self/task/%s", name);
    if (result == PAPI_OK)
        rank_set_count++;
    else if (sp_exists(path))
        return sp_fail(error, "cannot start the counters: %s", PAPI_strerror(result));
    return 0;
}

/* PAPI tests inheritance with a hardware event, even for a set of software events. */
static bool can_inherit(void)
{
    struct sp_papi_set set;
    if (sp_papi_set_create(&set, gettid()) != PAPI_OK)
        return false;
    sp_papi_set_destroy(&set);
    return true;
}

static int count_kind_of_core(const char *device, void *count)
{
    char path[PATH_MAX];
    char cpus[8];
    sp_path(path, PMU_FOLDER "/%s/cpus", device);
    *(int *)count += sp_read_text(path, cpus, sizeof cpus) > 0;
    return 0;
}

/* Each kind of core has a PMU of its own, and an event belongs to one. */
static void note_hybrid_cores(struct sp_setup *setup)
{
    int kinds = 0;
    sp_list_folder(PMU_FOLDER, count_kind_of_core, &kinds);
    if (kinds > 1)
        sp_setup_note(setup,
                      "PAPI: this CPU has %d kinds of core, and a hardware event counts on one "
                      "kind only; bind the ranks to that kind",
                      kinds);
}

static int papi_start(struct sp_setup *setup, const struct sp_counter_request *request,
                      struct sp_error *error)
{
    (void)request;
    if (initialise(error) < 0 || settle_events(setup, error) < 0)
        return -1;
    note_hybrid_cores(setup);
    if (!can_inherit()) {
        setup->counts_threads_only = true;
        sp_setup_note(setup, "without a PMU, PAPI cannot follow other threads: regions on the main "
                             "thread count that thread alone");
        return 0;
    }
    sp_fail(error, "cannot list this process's threads in /proc");
    if (sp_list_folder("/proc/self/task", follow_thread, error) == 0)
        return 0;
    while (rank_set_count > 0)
        sp_papi_set_destroy(&rank_sets[--rank_set_count]);
    return -1;
}

static bool add_totals(struct sp_papi_set *set, long long *totals)
{
    if (!sp_papi_set_read(set))
        return false;
    for (size_t i = 0; i < code_count; i++)
        totals[i] += set->last[i];
    return true;
}

static bool read_rank(long long *totals)
{
    bool is_whole = true;
    pthread_mutex_lock(&rank_lock);
    for (size_t i = 0; i < rank_set_count && is_whole; i++)
        is_whole = add_totals(&rank_sets[i], totals);
    pthread_mutex_unlock(&rank_lock);
    return is_whole;
}

static void make_own_set(void)
{
    has_tried_own_set = true;
    /* If the application has shut PAPI down, our event codes mean nothing any more. */
    if (PAPI_is_initialized() == PAPI_NOT_INITED || !read_rank((long long[SP_PAPI_MAX_EVENTS]){0}))
        return;
    struct sp_papi_set *set = malloc(sizeof *set);
    pthread_mutex_lock(&making_lock);
    if (set && sp_papi_set_start(set, 0, codes, code_count) == PAPI_OK)
        own_set = set;
    else
        free(set);
    pthread_mutex_unlock(&making_lock);
}

static const char *papi_read(bool whole_rank, double *values)
{
    long long totals[SP_PAPI_MAX_EVENTS] = {0};
    if (!whole_rank && !has_tried_own_set)
        make_own_set();
    if (!whole_rank && !own_set)
        return "PAPI had no counters left for regions of other threads; the main thread's regions "
               "include their work";
    if (!(whole_rank ? read_rank(totals) : add_totals(own_set, totals)))
        return "PAPI's counts end early: the program closed its descriptors or shut it down, or "
               "another tool took the counters";
    for (size_t i = 0; i < event_count; i++)
        if (code_of_event[i] >= 0)
            values[i] = (double)totals[code_of_event[i]];
    return NULL;
}

static void papi_thread_exit(void)
{
    if (!own_set)
        return;
    pthread_mutex_lock(&making_lock);
    if (sp_papi_set_destroy(own_set))
        PAPI_unregister_thread();
    pthread_mutex_unlock(&making_lock);
    free(own_set);
    own_set = NULL;
}

static void papi_stop(void)
{
    pthread_mutex_lock(&rank_lock);
    for (size_t i = 0; i < rank_set_count; i++)
        sp_papi_set_halt(&rank_sets[i]);
    pthread_mutex_unlock(&rank_lock);
}

SP_PLUGIN(struct sp_backend_ops) = {
    .start = papi_start,
    .read = papi_read,
    .thread_exit = papi_thread_exit,
    .stop = papi_stop,
};
