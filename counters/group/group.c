#include "counters/group/group.h"

#include <fnmatch.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "counters/formula.h"
#include "counters/group/names.h"

const char *const sp_likwid_constants[SP_LIKWID_CONSTANTS] = {
    [SP_INVERSE_CLOCK] = "inverseClock",
    [SP_SOCKET_COUNT] = "num_sockets",
    [SP_NUMA_COUNT] = "num_numadomains",
};

void sp_group_destroy(struct sp_group *group)
{
    if (group)
        free(group->text);
    free(group);
}

static int add_listed_event(struct sp_event_list *events, const char *name, struct sp_error *error)
{
    for (size_t i = 0; i < events->count; i++)
        if (sp_is_alike(events->at[i].name, name))
            return 0;
    if (events->count == SP_MAX_COUNTERS)
        return sp_fail(error, "--events lists more than %d events", SP_MAX_COUNTERS);
    if (strlen(name) >= SP_GROUP_TEXT_SIZE)
        return sp_fail(error, "the event '%.40s...' is longer than %d bytes", name,
                       SP_GROUP_TEXT_SIZE - 1);
    struct sp_group_event *event = &events->at[events->count++];
    snprintf(event->name, sizeof event->name, "%s", name);
    snprintf(event->symbol, sizeof event->symbol, "%s", name);
    event->required = true;
    return 0;
}

static int add_listed_events(struct sp_group *group, struct sp_error *error)
{
    char *rest = group->text;
    for (const char *name; (name = strsep(&rest, ", \t"));)
        if (*name && add_listed_event(&group->events, name, error) < 0)
            return -1;
    return group->events.count > 0 ? 0 : sp_fail(error, "--events names no event");
}

struct sp_group *sp_group_of_events(const char *list, struct sp_error *error)
{
    struct sp_group *group = calloc(1, sizeof *group);
    if (!group || !(group->text = strdup(list))) {
        sp_fail(error, "out of memory");
    } else if (add_listed_events(group, error) == 0) {
        snprintf(group->name, sizeof group->name, "events");
        group->description = "";
        return group;
    }
    sp_group_destroy(group);
    return NULL;
}

bool sp_group_split_counters(struct sp_group *group)
{
    struct sp_event_list *events = &group->events;
    for (size_t i = 0; i < events->count; i++) {
        const char *colon = strchr(events->at[i].name, ':');
        if (!colon || colon == events->at[i].name || colon[1] == ':' || colon[1] == '\0')
            return false;
    }
    for (size_t i = 0; i < events->count; i++) {
        char *colon = strchr(events->at[i].name, ':');
        *colon = '\0';
        memmove(events->at[i].symbol, colon + 1, strlen(colon + 1) + 1);
    }
    return true;
}

static int evaluate(const struct sp_group *group, bool with_constants, const char *formula,
                    const double *counts, double *value, struct sp_error *error)
{
    struct sp_counter counters[SP_MAX_COUNTERS];
    struct sp_constant constants[SP_LIKWID_CONSTANTS];
    for (size_t i = 0; i < group->events.count; i++)
        counters[i] = (struct sp_counter){.symbol = group->events.at[i].symbol};
    for (size_t i = 0; i < SP_LIKWID_CONSTANTS; i++)
        constants[i] = (struct sp_constant){sp_likwid_constants[i], 1};
    struct sp_counter_set set = {
        .counters = counters,
        .counter_count = group->events.count,
        .constants = constants,
        .constant_count = with_constants ? SP_LIKWID_CONSTANTS : 0,
    };
    return sp_formula_evaluate(formula, &set, counts, 1, value, error);
}

int sp_group_check_formula(struct sp_group *group, const char *formula, struct sp_error *error)
{
    double value;
    if (evaluate(group, false, formula, NULL, &value, error) == 0)
        return 0;
    if (evaluate(group, true, formula, NULL, &value, error) < 0)
        return -1;
    group->needs_likwid = true;
    return 0;
}

/* Marks the first metric, other than those that open every LIKWID group, with such a name. */
static size_t mark_first(struct sp_group *group, const char *pattern)
{
    for (size_t i = 0; i < group->metric_count; i++) {
        struct sp_metric *metric = &group->metrics[i];
        bool is_preamble = sp_name_starts(metric->name, "Runtime") ||
                           sp_name_starts(metric->name, "Clock") ||
                           (sp_is_alike(metric->name, "CPI") && !sp_is_alike(pattern, "CPI"));
        if (!is_preamble && !metric->is_main && fnmatch(pattern, metric->name, 0) == 0) {
            metric->is_main = true;
            return 1;
        }
    }
    return 0;
}

static void choose_main_metrics(struct sp_group *group)
{
    /* Each row offers one metric: that of its first pattern with a match. */
    static const char *const telling[][5] = {
        {"*FLOP/s*"},
        {"Memory bandwidth*", "L[23] bandwidth*", "Total*bandwidth*", "*bandwidth*"},
        {"Operational intensity*"},
        {"*misprediction ratio*", "*miss ratio*", "*miss rate*"},
        {"Back End*"},
        {"Retiring*"},
        {"IPC"},
        {"Power PKG*", "Power*"},
    };
    size_t marked = 0;
    for (size_t row = 0; row < sizeof telling / sizeof *telling; row++) {
        for (const char *const *pattern = telling[row]; *pattern; pattern++) {
            if (marked < SP_MAX_MAIN_METRICS && mark_first(group, *pattern)) {
                marked++;
                break;
            }
        }
    }
    if (marked == 0)
        marked += mark_first(group, "*");
    if (marked < SP_MAX_MAIN_METRICS)
        marked += mark_first(group, "CPI");
    if (marked == 0 && group->metric_count > 0)
        group->metrics[group->metric_count - 1].is_main = true;
}

static const struct sp_metric *first_main_metric(const struct sp_group *group)
{
    for (size_t i = 0; i < group->metric_count; i++)
        if (group->metrics[i].is_main)
            return &group->metrics[i];
    return NULL;
}

static bool rests_on(const struct sp_group *group, const char *formula, size_t event)
{
    double counts[SP_MAX_COUNTERS];
    double value = NAN;
    struct sp_error ignored;
    /* Irregular counts, so that no difference in a divisor comes to zero. */
    for (size_t i = 0; i < group->events.count; i++)
        counts[i] = i == event ? NAN : log((double)i + M_PI);
    evaluate(group, true, formula, counts, &value, &ignored);
    return isnan(value);
}

void sp_group_finish(struct sp_group *group)
{
    if (!first_main_metric(group))
        choose_main_metrics(group);
    const struct sp_metric *key = first_main_metric(group);
    for (size_t i = 0; i < group->events.count; i++)
        group->events.at[i].required = !key || rests_on(group, key->formula, i);
}
