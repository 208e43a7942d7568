/* The plugin "likwid": LIKWID's perfmon API. It runs in the helper, which has one thread. */
#include <likwid.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "counters/backend.h"
#include "counters/group/names.h"
#include "counters/likwid/counter_probe.h"
#include "counters/likwid/machine.h"
#include "counters/likwid/markers.h"
#include "counters/likwid/perf.h"
#include "counters/likwid/units.h"
#include "runtime/base/install.h"

static int cpus[SP_MAX_CPUS];
static int cpu_count;

/* The events that we give to LIKWID, in its order. */
static struct slot {
    struct sp_group_event *event;
    size_t index; /* in the group */
    enum sp_unit unit;
    bool is_refused; /* by the kernel, to a LIKWID that uses perf_event */
} slots[SP_MAX_COUNTERS];
static int slot_count;
static char event_string[SP_MAX_COUNTERS * 2 * SP_GROUP_TEXT_SIZE];
static int set = -1;

static void note_events(struct sp_setup *setup, const char *names, const char *fate)
{
    if (*names)
        sp_setup_note(setup, "LIKWID: %s: %s", fate, names);
}

static void list_event(char list[SP_NOTE_SIZE], const struct sp_group_event *event)
{
    sp_append(list, SP_NOTE_SIZE, "%s%s:%s", *list ? ", " : "", event->name, event->symbol);
}

/* AMD counts flops on a pair of counters, of which this is the upper half. */
static bool is_merge(const struct sp_group_event *event)
{
    return strcmp(event->name, "MERGE") == 0;
}

static void choose_slots(struct sp_setup *setup)
{
    char gauges[SP_NOTE_SIZE] = "";
    for (size_t i = 0; i < setup->events.count; i++) {
        struct sp_group_event *event = &setup->events.at[i];
        if (!strpbrk(event->name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
            sp_name_to_upper(event->name);
        for (char *c = event->symbol; *c; c++)
            if (*c >= 'a' && *c <= 'z' && !(*c == 'x' && c > event->symbol && c[-1] == '0'))
                *c = (char)(*c - 'a' + 'A');
        enum sp_unit unit = sp_likwid_unit(event);
        event->per_socket = unit == SP_UNIT_SOCKET || unit == SP_UNIT_CACHE;
        if (unit == SP_UNIT_GAUGE)
            list_event(gauges, event);
        if (unit == SP_UNIT_GAUGE || (unit == SP_UNIT_SOCKET && !setup->owns_sockets) ||
            (unit == SP_UNIT_CACHE && !setup->owns_caches)) {
            event->state = SP_EVENT_ABSENT;
            continue;
        }
        sp_append(event_string, sizeof event_string, "%s%s:%s", slot_count ? "," : "", event->name,
                  event->symbol);
        slots[slot_count++] = (struct slot){event, i, unit, false};
    }
    note_events(setup, gauges, "absent, since a level has no total over a region");
}

static bool is_accepted(int slot)
{
    return sp_likwid_has_accepted(set, slot) && !slots[slot].is_refused;
}

/* Only what LIKWID prints tells why it dropped an event. */
static void add_events(char *log, size_t size)
{
    int capture = memfd_create("likwid-log", MFD_CLOEXEC);
    int before = dup(STDERR_FILENO);
    dup2(capture, STDERR_FILENO);
    set = perfmon_addEventSet(event_string);
    dup2(before, STDERR_FILENO);
    ssize_t length = pread(capture, log, size - 1, 0);
    log[length > 0 ? length : 0] = '\0';
    close(before);
    close(capture);
}

static bool log_says(const char *log, const char *before, const char *word, const char *after)
{
    char phrase[2 * SP_GROUP_TEXT_SIZE];
    snprintf(phrase, sizeof phrase, "%s %.*s %s", before, (int)strcspn(word, ":"), word, after);
    return strstr(log, phrase) != NULL;
}

static bool has_accepted_twin(const struct sp_group_event *event)
{
    for (int i = 0; i < slot_count; i++)
        if (is_accepted(i) && strcmp(slots[i].event->name, event->name) == 0)
            return true;
    return false;
}

/* Decides what becomes of the events that LIKWID dropped. */
static int review_events(struct sp_setup *setup, const char *log, struct sp_error *error)
{
    char absent[SP_NOTE_SIZE] = "";
    char no_unit[SP_NOTE_SIZE] = "";
    for (int i = 0; i < slot_count; i++) {
        struct sp_group_event *event = slots[i].event;
        if (is_merge(event))
            event->state = SP_EVENT_HIDDEN;
        if (is_accepted(i))
            continue;
        bool is_busy = log_says(log, "register", event->symbol, "is in use");
        if (is_busy && !event->per_socket)
            return sp_fail(error, "the counter %s is in use (LIKWID_FORCE=1 takes it)",
                           event->symbol);
        if (!event->per_socket && event->required && set >= 0)
            return sp_fail(error, "cannot count %s:%s on this CPU", event->name, event->symbol);
        /* A group lists every memory channel and cache slice that a model can have. */
        bool is_forbidden = sp_likwid_has_accepted(set, i); /* LIKWID found the unit */
        bool lacks_unit =
            event->per_socket && !is_busy && !is_forbidden && has_accepted_twin(event);
        event->state = lacks_unit ? SP_EVENT_NO_UNIT : SP_EVENT_ABSENT;
        list_event(lacks_unit ? no_unit : absent, event);
    }
    if (set < 0)
        return sp_fail(error, "cannot count %s on this CPU", absent);
    note_events(setup, absent,
                sp_likwid_uses_perf()
                    ? "absent, since this machine lacks them or perf_event_paranoid forbids them"
                    : "absent, since this machine lacks them or they are in use");
    note_events(setup, no_unit, "left out of the metrics, since this machine lacks their units");
    return 0;
}

static int review_dead(struct sp_setup *setup, const bool *is_free, struct sp_error *error)
{
    char dead[SP_NOTE_SIZE] = "";
    for (int i = 0; i < slot_count; i++) {
        struct sp_group_event *event = slots[i].event;
        if (!is_free[i] || !sp_likwid_is_programmable(event) || event->state != SP_EVENT_COUNTED)
            continue;
        if (!event->per_socket)
            return sp_fail(error, "the counter %s does not work (a virtual machine without a PMU?)",
                           event->symbol);
        event->state = SP_EVENT_ABSENT;
        list_event(dead, event);
    }
    note_events(setup, dead, "absent, since their counters do not work on this machine");
    return 0;
}

static void likwid_stop(void)
{
    if (set < 0)
        return;
    perfmon_stopCounters();
    perfmon_finalize();
    set = -1;
}

static int program(struct sp_setup *setup, struct sp_error *error)
{
    static char log[1 << 16];
    add_events(log, sizeof log);
    if (review_events(setup, log, error) < 0) {
        set = -1; /* perfmon_finalize() would also reset registers that someone else is using */
        return -1;
    }
    if (perfmon_setupCounters(set) == 0 && perfmon_startCounters() == 0)
        return 0;
    likwid_stop();
    return sp_fail(error, "cannot program the counters");
}

static int program_registers(struct sp_setup *setup, struct sp_error *error)
{
    struct sp_counter_probe probe;
    if (sp_counter_probe_fork(&probe, event_string, slot_count) < 0)
        return sp_fail(error, "cannot check the counters: %m");
    int result = program(setup, error);
    sp_counter_probe_finish(&probe, result == 0);
    if (result == 0 && review_dead(setup, probe.is_free, error) == 0)
        return 0;
    likwid_stop();
    return -1;
}

static int program_perf_events(struct sp_setup *setup, struct sp_error *error)
{
    int openings[SP_MAX_COUNTERS];
    sp_likwid_perf_try(event_string, slot_count, cpu_count, openings);
    for (int i = 0; i < slot_count; i++) {
        int needed = slots[i].unit == SP_UNIT_CPU ? cpu_count : 1;
        slots[i].is_refused = !is_merge(slots[i].event) && openings[i] < needed;
    }
    sp_likwid_perf_check_room(setup);
    return program(setup, error);
}

static int likwid_read_cpu(int cpu, double *values)
{
    bool is_first = true;
    for (int thread = 0; set >= 0 && thread < cpu_count; thread++) {
        if (cpu >= 0 && cpus[thread] != cpu)
            continue;
        if (perfmon_readGroupThreadCounters(set, thread) != 0)
            return -1;
        for (int i = 0; i < slot_count; i++) {
            if (slots[i].event->state != SP_EVENT_COUNTED ||
                (cpu >= 0 && slots[i].unit != SP_UNIT_CPU))
                continue;
            /* A shared counter shows on one of its CPUs, and is 0 on the others. */
            double *total = &values[slots[i].index];
            *total = (is_first ? 0 : *total) + perfmon_getResult(set, i, thread);
        }
        is_first = false;
    }
    return 0;
}

/* A virtual machine may offer the energy registers, and never move them. */
static void review_energy(struct sp_setup *setup)
{
    double totals[SP_MAX_COUNTERS] = {0};
    char still[SP_NOTE_SIZE] = "";
    likwid_read_cpu(-1, totals);
    for (int i = 0; i < slot_count; i++) {
        struct sp_group_event *event = slots[i].event;
        if (event->state == SP_EVENT_COUNTED && sp_name_starts(event->symbol, "PWR") &&
            totals[slots[i].index] == 0) {
            event->state = SP_EVENT_ABSENT;
            list_event(still, event);
        }
    }
    note_events(setup, still, "absent, since this machine does not measure that energy");
}

static int likwid_start(struct sp_setup *setup, const struct sp_counter_request *request,
                        struct sp_error *error)
{
    (void)request;
    for (int cpu = 0; cpu < SP_MAX_CPUS; cpu++)
        if (sp_cpus_have(&setup->cpus, cpu))
            cpus[cpu_count++] = cpu;
    choose_slots(setup);
    if (setup->take_over)
        setenv("LIKWID_FORCE", "1", 1);
    if (sp_likwid_connect(setup, cpus, cpu_count, error) < 0)
        return -1;
    if (slot_count > 0 &&
        (sp_likwid_uses_perf() ? program_perf_events : program_registers)(setup, error) < 0)
        return -1;
    if (!setup->is_trial) {
        sp_likwid_measure_constants(setup->constants); /* long enough for energy to be spent */
        review_energy(setup);
    }
    return 0;
}

SP_PLUGIN(struct sp_backend_ops) = {
    .describe = sp_likwid_describe,
    .start = likwid_start,
    .read_cpu = likwid_read_cpu,
    .stop = likwid_stop,
    .markers = &sp_likwid_markers,
};
