/* The plugin "counters": presents the running back end as one set of counters. */
#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "counters/choice.h"
#include "runtime/base/install.h"

enum { MAX_READ_NOTES = 4 };

static struct sp_counting counting;
static atomic_bool is_running;

static struct sp_counter_set set;
static struct sp_counter counters[SP_MAX_COUNTERS];
static struct sp_constant constants[SP_LIKWID_CONSTANTS + SP_MAX_COUNTERS];
static char long_names[SP_MAX_COUNTERS][2 * SP_GROUP_TEXT_SIZE];
static size_t event_of_counter[SP_MAX_COUNTERS];

static void (*note)(const char *text, void *context);
static void *note_context;
static _Atomic(const char *) read_notes[MAX_READ_NOTES];

/* A signal handler may exit while its thread is inside a back end, and holds a lock there. */
static _Thread_local volatile bool is_inside;
static _Thread_local bool is_writing;

/* An event on several counters, such as one per memory channel, is told apart by its counter. */
static const char *unique_name(const struct sp_event_list *events, size_t index)
{
    const struct sp_group_event *event = &events->at[index];
    for (size_t i = 0; i < events->count; i++) {
        if (i != index && strcmp(events->at[i].name, event->name) == 0) {
            snprintf(long_names[index], sizeof *long_names, "%s:%s", event->name, event->symbol);
            return long_names[index];
        }
    }
    return event->name;
}

static void publish(enum sp_backend backend)
{
    static const char *const names[] = {
        [SP_BACKEND_LIKWID] = "likwid", [SP_BACKEND_PAPI] = "papi", [SP_BACKEND_OS] = "os"};
    const struct sp_event_list *events = &counting.setup.events;
    set = (struct sp_counter_set){
        .group = counting.group->name,
        .backend = names[backend],
        .counters = counters,
        .constants = constants,
        .metrics = counting.group->metrics,
        .metric_count = counting.group->metric_count,
    };
    for (size_t i = 0; backend == SP_BACKEND_LIKWID && i < SP_LIKWID_CONSTANTS; i++)
        constants[set.constant_count++] =
            (struct sp_constant){sp_likwid_constants[i], counting.setup.constants[i]};
    for (size_t i = 0; i < events->count; i++) {
        const struct sp_group_event *event = &events->at[i];
        if (event->state == SP_EVENT_NO_UNIT || event->state == SP_EVENT_HIDDEN) {
            constants[set.constant_count++] = (struct sp_constant){event->symbol, 0};
        } else {
            event_of_counter[set.counter_count] = i;
            counters[set.counter_count++] =
                (struct sp_counter){unique_name(events, i), event->symbol, event->per_socket};
        }
    }
}

static const struct sp_counter_set *counters_start(const struct sp_counter_request *request,
                                                   enum sp_backend backend, struct sp_error *error)
{
    if (counting.group) {
        sp_fail(error, "this process has already counted the group %s, and can count only one",
                counting.group->name);
        return NULL;
    }
    /* PAPI compares the names of events by the locale's idea of case. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    locale_t own = uselocale(plain);
    int result = sp_counters_start(request, backend, &counting, error);
    uselocale(own);
    if (plain)
        freelocale(plain);
    if (result < 0)
        return NULL;
    publish(backend);
    if (counting.group->broken_metrics > 0)
        sp_setup_note(&counting.setup, "%s", counting.group->fault);
    note = request->note;
    note_context = request->context;
    for (size_t i = 0; note && i < counting.setup.note_count; i++)
        note(counting.setup.notes[i], note_context);
    is_running = true;
    return &set;
}

static void note_once(const char *text)
{
    for (size_t i = 0; note && i < MAX_READ_NOTES; i++) {
        const char *noted = NULL;
        if (atomic_compare_exchange_strong(&read_notes[i], &noted, text))
            note(text, note_context);
        if (!noted || noted == text)
            return;
    }
}

static bool counters_count_threads_only(void)
{
    return counting.setup.counts_threads_only;
}

static void counters_read(bool main_thread, double *values)
{
    int saved_errno = errno;
    double totals[SP_MAX_COUNTERS];
    for (size_t i = 0; i < counting.setup.events.count; i++)
        totals[i] = NAN;
    if (is_running && !is_inside) {
        is_inside = true;
        const char *problem =
            counting.ops->read(main_thread && !counters_count_threads_only(), totals);
        is_inside = false;
        if (problem && is_running)
            note_once(problem);
    }
    for (size_t i = 0; i < set.counter_count; i++)
        values[i] = totals[event_of_counter[i]];
    errno = saved_errno;
}

static void counters_begin_own_write(void)
{
    is_writing = is_running && !is_inside && counting.ops->begin_own_write;
    if (is_writing) {
        is_inside = true;
        counting.ops->begin_own_write();
    }
}

static void counters_end_own_write(size_t bytes)
{
    if (is_writing) {
        counting.ops->end_own_write(bytes);
        is_inside = is_writing = false;
    }
}

static void counters_thread_exit(void)
{
    if (is_running && counting.ops->thread_exit)
        counting.ops->thread_exit();
}

static void counters_stop(void)
{
    if (atomic_exchange(&is_running, false) && !is_inside && counting.ops->stop)
        counting.ops->stop();
}

static bool counters_forked(void)
{
    is_running = is_running && counting.ops->forked && counting.ops->forked();
    return is_running;
}

SP_PLUGIN(struct sp_counter_plugin) = {
    .list_groups = sp_counters_list_groups,
    .choose = sp_counters_choose,
    .anchor_files = sp_counters_anchor_files,
    .start = counters_start,
    .read = counters_read,
    .counts_threads_only = counters_count_threads_only,
    .begin_own_write = counters_begin_own_write,
    .end_own_write = counters_end_own_write,
    .thread_exit = counters_thread_exit,
    .stop = counters_stop,
    .forked = counters_forked,
};
