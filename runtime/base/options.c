#include "runtime/base/options.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/base/ascii.h"

#define FIELD(name) offsetof(struct sp_options, name), sizeof((struct sp_options *)0)->name

static const struct sp_option core_options[] = {
    {"output", 'o', SP_OPTION_TEXT, "FILE", "the profile; %j is the job, %s the step, %x its name",
     FIELD(output)},
    {"group", 'g', SP_OPTION_LIST, "G[,G...]", "counter groups, dealt round the ranks",
     FIELD(group)},
    {"events", 0, SP_OPTION_LIST, "E[,E...]", "count these events in place of a group",
     FIELD(events)},
    {"counters", 0, SP_OPTION_CHOICE, "auto|likwid|papi|os", "the counter back end",
     FIELD(counters)},
    {"likwid-access", 0, SP_OPTION_CHOICE, "default|direct|daemon",
     "how LIKWID reaches the counters", FIELD(likwid_access)},
    {"pin", 0, SP_OPTION_CHOICE, "auto|cores|numa|sockets|none", "how ranks are bound to CPUs",
     FIELD(pin)},
    {"show-pinning", 0, SP_OPTION_FLAG, NULL, "print each rank's CPUs", FIELD(show_pinning)},
    {"aggregation-mode", 0, SP_OPTION_FLAG, NULL, "keep statistics only, and no timeline",
     FIELD(aggregation_mode)},
    {"max-size", 0, SP_OPTION_SIZE, "SIZE", "stop a rank's timeline at this size (default auto)",
     FIELD(max_size)},
    {"compress", 0, SP_OPTION_FLAG, NULL, "compress the timeline", FIELD(compress)},
    {"mpi-io-hints", 0, SP_OPTION_HINTS, "K=V[,K=V...]", "MPI-IO hints for writing the profile",
     FIELD(mpi_io_hints)},
    {"journal-dir", 0, SP_OPTION_TEXT, "DIR", "keep journals here, not beside the profile",
     FIELD(journal_dir)},
    {"archive", 0, SP_OPTION_TEXT, "DIR", "also leave a profile without timeline here",
     FIELD(archive)},
    {"label", 0, SP_OPTION_TEXT, "TEXT", "a name for the run", FIELD(label)},
    {"metadata-detail", 0, SP_OPTION_CHOICE, "full|minimal",
     "minimal leaves out the user, hosts, command, folders and job", FIELD(metadata_detail)},
    {"tag", 0, SP_OPTION_LIST, "T[,T...]", "record only regions with one of these tags",
     FIELD(tag)},
    {"enable-tags", 0, SP_OPTION_LIST, "T[,T...]",
     "also record the regions behind these opt-in tags; * is all", FIELD(enable_tags)},
    {"mpi-calls", 0, SP_OPTION_FLAG, NULL, "record MPI calls in the program's own sessions too",
     FIELD(mpi_calls)},
    {"no-mpi-calls", 0, SP_OPTION_FLAG, NULL, "do not record MPI calls", FIELD(no_mpi_calls)},
    {"mpi-counters", 0, SP_OPTION_FLAG, NULL, "read the counters at MPI calls too",
     FIELD(mpi_counters)},
    {"mpi-pcontrol", 0, SP_OPTION_FLAG, NULL, "pause from MPI_Pcontrol(0) to MPI_Pcontrol(1)",
     FIELD(mpi_pcontrol)},
    {"recursive", 0, SP_OPTION_FLAG, NULL, "record every call of the program's Python functions",
     FIELD(recursive)},
    {"trace-include", 0, SP_OPTION_LIST, "G[,G...]", "only of those whose names match a glob",
     FIELD(trace_include)},
    {"trace-exclude", 0, SP_OPTION_LIST, "G[,G...]", "not of those whose names match a glob",
     FIELD(trace_exclude)},
    {"trace-all", 0, SP_OPTION_FLAG, NULL, "of the standard library and installed packages too",
     FIELD(trace_all)},
    {"off", 0, SP_OPTION_FLAG, NULL, "record nothing until `scope-profiler on`", FIELD(off)},
    {"clock", 0, SP_OPTION_CHOICE, "auto|monotonic", "monotonic avoids the CPU's cycle counter",
     FIELD(clock)},
    {"wait", 0, SP_OPTION_SECONDS, "SECONDS",
     "how long a session's end waits for other ranks (default 60)", FIELD(wait)},
    {"finalize-wait", 0, SP_OPTION_SECONDS, "SECONDS",
     "how long MPI_Finalize may wait for other ranks where MPI itself would not (default 3)",
     FIELD(finalize_wait)},
    {"quiet", 'q', SP_OPTION_FLAG, NULL, "print no summary", FIELD(quiet)},
};

static struct sp_option table[sizeof core_options / sizeof *core_options +
                              (size_t)SP_MAX_MODULES * SP_OPTIONS_PER_MODULE + 1];

static void fill_table(void)
{
    struct sp_option *next = mempcpy(table, core_options, sizeof core_options);
    for (size_t module = 0; sp_module_descriptions[module]; module++) {
        const struct sp_option *own = sp_module_descriptions[module]->options;
        for (size_t i = 0; i < SP_OPTIONS_PER_MODULE && own[i].name; i++, next++) {
            *next = own[i];
            next->offset = offsetof(struct sp_options, of_modules) +
                           (module * SP_OPTIONS_PER_MODULE + i) * sizeof(int);
        }
    }
}

const struct sp_option *sp_option_table(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_table);
    return table;
}

static const struct sp_option *find_option(const char *name)
{
    const struct sp_option *option = sp_option_table();
    while (option->name && strcmp(option->name, name) != 0)
        option++;
    return option->name ? option : NULL;
}

int sp_options_number(const struct sp_options *options, const char *name)
{
    const struct sp_option *option = find_option(name);
    const void *field = (const char *)options + option->offset;
    return option->kind == SP_OPTION_FLAG ? *(const bool *)field : *(const int *)field;
}

bool sp_options_sample_stacks(const struct sp_options *options)
{
    for (int i = 0; sp_module_descriptions[i]; i++)
        if (sp_module_descriptions[i]->samples_stacks && sp_options_turn_on(options, i))
            return true;
    return false;
}

void sp_options_init(struct sp_options *options)
{
    memset(options, 0, sizeof *options);
    options->max_size = SP_SIZE_AUTO;
    options->wait = 60;
    options->finalize_wait = 3;
}

/* The position of `value` among "a|b|c", or -1. */
static int find_choice(const char *choices, const char *value)
{
    for (int index = 0; *choices; index++) {
        size_t length = strcspn(choices, "|");
        if (strlen(value) == length && sp_starts_alike(choices, value, length))
            return index;
        choices += length + (choices[length] == '|');
    }
    return -1;
}

/* Digits are read here because strtod() follows the application's locale. */
static bool parse_size(const char *text, uint64_t *size)
{
    static const char prefixes[] = "KMGTP";
    long double number = 0;
    if (find_choice("auto", text) == 0) {
        *size = SP_SIZE_AUTO;
        return true;
    }
    if (!sp_is_digit(*text))
        return false;
    for (; sp_is_digit(*text); text++)
        number = number * 10 + (*text - '0');
    bool has_fraction = *text == '.';
    if (has_fraction) {
        long double place = 1;
        for (text++; sp_is_digit(*text); text++)
            number += (*text - '0') * (place /= 10);
    }
    text += strspn(text, " ");
    const char *prefix = *text ? strchr(prefixes, sp_to_upper(*text)) : NULL;
    if (prefix) {
        number *= UINT64_C(1) << 10 * (prefix - prefixes + 1);
        text += sp_to_lower(text[1]) == 'i' ? 2 : 1;
    }
    if ((*text && !sp_is_alike(text, "B")) || (has_fraction && !prefix) || number >= 0x1p63L)
        return false;
    *size = (uint64_t)number;
    return true;
}

static bool parse_seconds(const char *text, int *seconds)
{
    char *end;
    long number = strtol(text, &end, 10);
    if (end == text || *end || number < 0 || number > 1000000)
        return false;
    *seconds = (int)number;
    return true;
}

static bool parse_rate(const char *text, int *hz)
{
    int word = find_choice("false|true|no|yes|off|on", text);
    char *end;
    long number = strtol(text, &end, 10);
    if (word < 0 && (end == text || (*end && !sp_is_alike(end, "Hz")) || number < 0 ||
                     number > SP_MAX_SAMPLE_HZ))
        return false;
    *hz = word < 0 ? (int)number : word % 2 * SP_DEFAULT_SAMPLE_HZ;
    return true;
}

/* `spelling` is how the user named the option. */
static int parse(struct sp_options *options, const struct sp_option *option, const char *spelling,
                 const char *value, struct sp_error *error)
{
    void *field = (char *)options + option->offset;
    int index;
    switch (option->kind) {
    case SP_OPTION_FLAG:
        if ((index = find_choice("0|1|false|true|no|yes|off|on", value)) < 0)
            return sp_fail(error, "%s must be 1 or 0, not '%s'", spelling, value);
        *(bool *)field = index % 2;
        break;
    case SP_OPTION_TEXT:
    case SP_OPTION_LIST:
    case SP_OPTION_HINTS:
        if (strlen(value) >= option->size)
            return sp_fail(error, "%s is longer than %zu bytes", spelling, option->size - 1);
        if (option->kind == SP_OPTION_HINTS && sp_hints_check(value, error) < 0)
            return sp_fail(error, "%s %s", spelling, error->text);
        memmove(field, value, strlen(value) + 1);
        break;
    case SP_OPTION_CHOICE:
        if ((index = find_choice(option->argument, value)) < 0)
            return sp_fail(error, "%s must be one of %s, not '%s'", spelling, option->argument,
                           value);
        *(int *)field = index;
        break;
    case SP_OPTION_SIZE:
        if (!parse_size(value, field))
            return sp_fail(error, "%s must be a size such as 500M or 2G, not '%s'", spelling,
                           value);
        break;
    case SP_OPTION_RATE:
        if (!parse_rate(value, field))
            return sp_fail(error, "%s must be a whole number of hertz up to %d, not '%s'", spelling,
                           SP_MAX_SAMPLE_HZ, value);
        break;
    case SP_OPTION_SECONDS:
        if (!parse_seconds(value, field))
            return sp_fail(error, "%s must be whole seconds up to 1000000, not '%s'", spelling,
                           value);
        break;
    }
    return 0;
}

int sp_options_set(struct sp_options *options, const char *name, const char *value,
                   struct sp_error *error)
{
    const struct sp_option *option = find_option(name);
    return option ? parse(options, option, name, value, error)
                  : sp_fail(error, "unknown option '%s'", name);
}

void sp_options_get(const struct sp_options *options, const struct sp_option *option,
                    char value[PATH_MAX])
{
    const void *field = (const char *)options + option->offset;
    const char *choice = option->argument;
    switch (option->kind) {
    case SP_OPTION_FLAG:
        snprintf(value, PATH_MAX, "%d", *(const bool *)field);
        break;
    case SP_OPTION_TEXT:
    case SP_OPTION_LIST:
    case SP_OPTION_HINTS:
        snprintf(value, PATH_MAX, "%s", (const char *)field);
        break;
    case SP_OPTION_CHOICE:
        for (int index = *(const int *)field; index > 0; index--)
            choice += strcspn(choice, "|") + 1;
        snprintf(value, PATH_MAX, "%.*s", (int)strcspn(choice, "|"), choice);
        break;
    case SP_OPTION_SIZE:
        if (*(const uint64_t *)field == SP_SIZE_AUTO)
            snprintf(value, PATH_MAX, "auto");
        else
            snprintf(value, PATH_MAX, "%" PRIu64, *(const uint64_t *)field);
        break;
    case SP_OPTION_RATE:
        snprintf(value, PATH_MAX, *(const int *)field == 1 ? "%dHz" : "%d", *(const int *)field);
        break;
    case SP_OPTION_SECONDS:
        snprintf(value, PATH_MAX, "%d", *(const int *)field);
        break;
    }
}

void sp_option_variable(const struct sp_option *option, char name[SP_VARIABLE_SIZE])
{
    snprintf(name, SP_VARIABLE_SIZE, "SCOPE_PROFILER_%s", option->name);
    for (char *c = name; *c; c++)
        *c = (char)(*c == '-' ? '_' : sp_to_upper(*c));
}

static const char *choose_rate_variable(char name[SP_VARIABLE_SIZE], const char *value)
{
    const char *hz = getenv(SP_SAMPLE_HZ_VARIABLE);
    bool is_on = value && strcmp(value, "1") == 0;
    if (!hz || !*hz || (value && *value && !is_on))
        return is_on ? "on" : value;
    snprintf(name, SP_VARIABLE_SIZE, SP_SAMPLE_HZ_VARIABLE);
    return hz;
}

int sp_options_read_environment(struct sp_options *options, struct sp_error *error)
{
    int result = 0;
    for (const struct sp_option *option = sp_option_table(); option->name; option++) {
        char name[SP_VARIABLE_SIZE];
        sp_option_variable(option, name);
        const char *value = getenv(name);
        if (option->kind == SP_OPTION_RATE)
            value = choose_rate_variable(name, value);
        if (value && *value && parse(options, option, name, value, error) < 0)
            result = -1;
    }
    return result;
}

int sp_options_export(const struct sp_options *options)
{
    struct sp_options defaults;
    sp_options_init(&defaults);
    unsetenv(SP_SAMPLE_HZ_VARIABLE);
    for (const struct sp_option *option = sp_option_table(); option->name; option++) {
        char name[SP_VARIABLE_SIZE];
        char value[PATH_MAX];
        char default_value[PATH_MAX];
        sp_option_variable(option, name);
        sp_options_get(options, option, value);
        sp_options_get(&defaults, option, default_value);
        if ((strcmp(value, default_value) == 0 ? unsetenv(name) : setenv(name, value, 1)) < 0)
            return -1;
    }
    return 0;
}
