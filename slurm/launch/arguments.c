#include "slurm/launch/arguments.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FLAGS = 64 };

/* The flags that are no option of a run. */
static const struct sp_option actions[] = {
    [SP_ACTION_HELP] = {.name = "help", .letter = 'h', .help = "print this help"},
    [SP_ACTION_VERSION] = {.name = "version", .help = "print the version"},
    [SP_ACTION_LIST_GROUPS] = {.name = "list-groups", .help = "print the counter groups"},
};

/* getopt_long() returns a flag's letter, or LONG_FLAG plus its index. */
enum { LONG_FLAG = 256 };

struct flags {
    const struct sp_option *rows[MAX_FLAGS];
    enum sp_action actions[MAX_FLAGS];
    bool given[MAX_FLAGS];
    int count;
    struct option longs[MAX_FLAGS + 1];
    char letters[2 * MAX_FLAGS + 3];
};

static void add_flag(struct flags *flags, const struct sp_option *row, enum sp_action action)
{
    int index = flags->count++;
    /* "--compress=0" turns off what a variable has turned on. */
    bool is_switch = row->kind == SP_OPTION_FLAG || row->kind == SP_OPTION_RATE;
    int value = action != SP_ACTION_RUN ? no_argument
                : is_switch             ? optional_argument
                                        : required_argument;
    flags->rows[index] = row;
    flags->actions[index] = action;
    flags->longs[index] = (struct option){row->name, value, NULL, LONG_FLAG + index};
    if (row->letter) {
        char *end = strchr(flags->letters, '\0');
        end[0] = row->letter;
        end[1] = value == required_argument ? ':' : '\0';
    }
}

static void list_flags(struct flags *flags)
{
    *flags = (struct flags){.letters = "+:"};
    for (const struct sp_option *row = sp_option_table(); row->name; row++)
        add_flag(flags, row, SP_ACTION_RUN);
    add_flag(flags, &actions[SP_ACTION_LIST_GROUPS], SP_ACTION_LIST_GROUPS);
    add_flag(flags, &actions[SP_ACTION_VERSION], SP_ACTION_VERSION);
    add_flag(flags, &actions[SP_ACTION_HELP], SP_ACTION_HELP);
}

static int find_name(const struct flags *flags, const char *name, size_t length)
{
    for (int i = 0; i < flags->count; i++)
        if (strlen(flags->rows[i]->name) == length &&
            strncmp(flags->rows[i]->name, name, length) == 0)
            return i;
    return -1;
}

static int find_letter(const struct flags *flags, int letter)
{
    for (int i = 0; i < flags->count; i++)
        if (flags->rows[i]->letter == letter)
            return i;
    return -1;
}

static bool is_given(const struct flags *flags, const char *name)
{
    return flags->given[find_name(flags, name, strlen(name))];
}

/* Suggests the flag that starts most like `word`. */
static int refuse_unknown(const struct flags *flags, const char *word, struct sp_error *error)
{
    int length = (int)strcspn(word, "=");
    const char *name = word + strspn(word, "-");
    const char *closest = NULL;
    size_t longest = 2;
    for (int i = 0; i < flags->count; i++) {
        size_t common = 0;
        while (name[common] && name[common] == flags->rows[i]->name[common])
            common++;
        if (common > longest) {
            longest = common;
            closest = flags->rows[i]->name;
        }
    }
    if (closest)
        return sp_fail(error, "unknown option '%.*s'; did you mean --%s?", length, word, closest);
    return sp_fail(error, "unknown option '%.*s'; see scope-launch --help", length, word);
}

/* The index of the flag for which getopt_long() returned `code` while it read `word`. */
static int identify(const struct flags *flags, int code, const char *word, bool took_next_word,
                    struct sp_error *error)
{
    size_t dashes = word[1] == '-' ? 2 : 1;
    int named = find_name(flags, word + dashes, strcspn(word + dashes, "="));
    /* An abbreviation would break when a flag is added, and "-group" is not "-g roup". */
    int index = dashes == 2  ? named
                : named >= 0 ? -1
                             : find_letter(flags, code == ':' ? optopt : code);
    if (index < 0)
        return refuse_unknown(flags, word, error);
    const struct sp_option *row = flags->rows[index];
    bool took_next_flag = took_next_word && strncmp(optarg, "--", 2) == 0;
    if (code == ':' || took_next_flag)
        return sp_fail(error, "--%s needs a value: %s", row->name, row->argument);
    if (code == '?')
        return sp_fail(error, "--%s takes no value", row->name);
    return index;
}

static int set_option(struct sp_options *options, const struct sp_option *row, const char *value,
                      struct sp_error *error)
{
    char earlier[PATH_MAX] = "";
    char joined[PATH_MAX + 1]; /* what is cut short here is still too long for any option */
    if (row->kind == SP_OPTION_LIST || row->kind == SP_OPTION_HINTS)
        sp_options_get(options, row, earlier);
    snprintf(joined, sizeof joined, "%s%s%s", earlier, *earlier && *value ? "," : "", value);
    int result = sp_options_set(options, row->name, joined, error);
    return result < 0 ? sp_fail(error, "--%s", error->text) : 0;
}

static int read_flags(struct sp_arguments *arguments, struct flags *flags, int argc, char **argv,
                      struct sp_error *error)
{
    for (;;) {
        const char *word = argv[optind];
        int code = getopt_long(argc, argv, flags->letters, flags->longs, NULL);
        if (code == -1)
            return 0;
        int index = identify(flags, code, word, optarg && optarg == argv[optind - 1], error);
        if (index < 0)
            return -1;
        flags->given[index] = true;
        if (flags->actions[index] != SP_ACTION_RUN)
            arguments->action = flags->actions[index];
        else if (set_option(&arguments->options, flags->rows[index], optarg ? optarg : "on", error))
            return -1;
    }
}

static int read_variables(struct sp_options *options, const struct flags *flags,
                          struct sp_error *error)
{
    /* A group and events are two ways to say what is counted: either flag displaces both. */
    if (is_given(flags, "group") || is_given(flags, "events")) {
        unsetenv("SCOPE_PROFILER_GROUP");
        unsetenv("SCOPE_PROFILER_EVENTS");
    }
    if (is_given(flags, "sample"))
        unsetenv(SP_SAMPLE_HZ_VARIABLE);
    for (int i = 0; i < flags->count; i++) {
        char variable[SP_VARIABLE_SIZE];
        sp_option_variable(flags->rows[i], variable);
        if (flags->given[i])
            unsetenv(variable);
    }
    if (sp_options_read_environment(options, error) < 0)
        return -1;
    return options->group[0] && options->events[0]
               ? sp_fail(error, "give a counter group or events, not both")
               : 0;
}

int sp_arguments_parse(struct sp_arguments *arguments, int argc, char **argv,
                       struct sp_warnings *warnings, struct sp_error *error)
{
    struct flags flags;
    list_flags(&flags);
    arguments->action = SP_ACTION_RUN;
    arguments->is_lenient = getenv(SP_LENIENT_VARIABLE) != NULL;
    unsetenv(SP_LENIENT_VARIABLE);
    sp_options_init(&arguments->options);
    if (read_flags(arguments, &flags, argc, argv, error) < 0)
        return -1;
    if (arguments->action == SP_ACTION_HELP || arguments->action == SP_ACTION_VERSION)
        return 0;
    if (read_variables(&arguments->options, &flags, error) < 0) {
        if (!arguments->is_lenient)
            return -1;
        sp_warnings_add(warnings, "%s; the job runs without that setting", error->text);
        if (arguments->options.group[0])
            arguments->options.events[0] = '\0';
    }
    if (arguments->action == SP_ACTION_RUN && optind >= argc)
        return sp_fail(error, "no command to run; usage: scope-launch [options] [--] command...");
    arguments->command = argv + optind;
    return 0;
}

static void print_flag(const struct sp_option *row)
{
    enum { HELP_COLUMN = 28 };
    int width = row->letter ? printf("  -%c, ", row->letter) : printf("      ");
    width += printf("--%s", row->name);
    if (row->argument)
        width += printf(row->kind == SP_OPTION_RATE ? "[=%s]" : " %s", row->argument);
    if (width + 2 > HELP_COLUMN) {
        putchar('\n');
        width = 0;
    }
    printf("%*s%s\n", HELP_COLUMN - width, "", row->help);
}

void sp_arguments_print_help(void)
{
    struct flags flags;
    list_flags(&flags);
    puts("Usage: [srun|mpirun ...] scope-launch [options] [--] command [argument...]\n\n"
         "Pins each rank, runs the command, and writes one HDF5 profile for the job.\n\n"
         "Options:");
    for (int i = 0; i < flags.count; i++)
        print_flag(flags.rows[i]);
    puts("\nEach option of a run is also a variable: --max-size is SCOPE_PROFILER_MAX_SIZE.\n"
         "A flag overrides its variable; --compress=0 turns a switch off.\n\n"
         "Example:\n"
         "  srun --mpi=pmix -n 4 scope-launch --group FLOPS_DP python app.py");
}
