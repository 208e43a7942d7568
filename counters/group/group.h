/* A counter group: events, and metrics over them. No function here keeps state. */
#ifndef SP_COUNTERS_GROUP_H
#define SP_COUNTERS_GROUP_H

#include <stdbool.h>
#include <stddef.h>

#include "runtime/base/error.h"
#include "runtime/plugins/counters.h"

enum { SP_MAX_METRICS = 128, SP_MAX_MAIN_METRICS = 3, SP_GROUP_TEXT_SIZE = 256 };

enum sp_event_state {
    SP_EVENT_COUNTED,
    SP_EVENT_ABSENT,  /* it reads as NaN */
    SP_EVENT_NO_UNIT, /* this machine lacks that memory channel or cache slice: 0 in formulas */
    SP_EVENT_HIDDEN,  /* programmed, but no count in itself */
};

struct sp_group_event {
    char symbol[SP_GROUP_TEXT_SIZE];
    char name[SP_GROUP_TEXT_SIZE]; /* alternatives are separated by '|' until one is chosen */
    bool required;                 /* the group is pointless without it */
    bool per_socket;
    enum sp_event_state state;
};

/* Plain data, so it can cross to a helper process. */
struct sp_event_list {
    struct sp_group_event at[SP_MAX_COUNTERS];
    size_t count;
};

struct sp_group {
    char name[SP_GROUP_TEXT_SIZE];
    const char *description;
    struct sp_event_list events;
    struct sp_metric metrics[SP_MAX_METRICS];
    size_t metric_count;
    size_t broken_metrics;
    char fault[2 * SP_GROUP_TEXT_SIZE]; /* a sentence on the first of them, or "" */
    bool needs_likwid;                  /* a formula uses one of LIKWID's constants */
    bool needs_smt_off;
    char *text; /* what the strings above point into */
};

/* The symbols of LIKWID's constants. */
enum { SP_INVERSE_CLOCK, SP_SOCKET_COUNT, SP_NUMA_COUNT, SP_LIKWID_CONSTANTS };
extern const char *const sp_likwid_constants[SP_LIKWID_CONSTANTS];

/* Reads a group file. Errors name the file and the line. A faulty metric is no error: it is left
 * out, and `fault` tells of it. The caller destroys the group. */
struct sp_group *sp_group_read(const char *path, struct sp_error *error);

/* Makes a group without metrics from a comma-separated list. */
struct sp_group *sp_group_of_events(const char *list, struct sp_error *error);

void sp_group_destroy(struct sp_group *group);

/* Splits LIKWID's EVENT:COUNTER into name and symbol, for a group of sp_group_of_events(). Returns
 * false, and changes nothing, unless every event has that form. */
bool sp_group_split_counters(struct sp_group *group);

/* Fails if the formula is malformed or uses a symbol that the group lacks. */
int sp_group_check_formula(struct sp_group *group, const char *formula, struct sp_error *error);

/* Chooses main metrics if none is marked, and requires the events of the first one. */
void sp_group_finish(struct sp_group *group);

#endif
