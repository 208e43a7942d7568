/* Reads group files: ours, the user's and LIKWID's. docs/counters.md describes the format. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "counters/group/group.h"
#include "counters/group/names.h"
#include "runtime/base/files.h"

enum { MAX_FILE_SIZE = 1 << 20 };

enum section { PREAMBLE, EVENTSET, METRICS, SUMMARY, LONG, SECTION_COUNT };

struct reader {
    struct sp_group *group;
    const char *file;
    enum section section;
    bool seen[SECTION_COUNT];
    int line;
    int metric_lines[SP_MAX_METRICS];
    struct {
        const char *name;
        int line;
    } summary[SP_MAX_MAIN_METRICS];
    size_t summary_count;
};

/* Editors and web pages add byte-order marks and no-break spaces, and end lines in three ways. */
static void normalise(char *text)
{
    char *out = text;
    for (const char *in = text; *in; in++) {
        if (strncmp(in, "\xEF\xBB\xBF", 3) == 0) {
            in += 2;
        } else if (strncmp(in, "\xC2\xA0", 2) == 0) {
            *out++ = ' ';
            in++;
        } else if (*in == '\r') {
            if (in[1] != '\n')
                *out++ = '\n';
        } else if (*in == '\t' || *in == '\f' || *in == '\x1A') {
            *out++ = ' ';
        } else if (*in != ' ' || out == text || out[-1] != ' ') {
            *out++ = *in;
        }
    }
    *out = '\0';
}

static int load_text(struct sp_group *group, const char *path, struct sp_error *error)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return sp_fail(error, "cannot read the group file %s: %m", path);
    if (!S_ISREG(status.st_mode))
        return sp_fail(error, "the group file %s is not a regular file", path);
    if (status.st_size > MAX_FILE_SIZE)
        return sp_fail(error, "the group file %s is larger than 1 MiB", path);
    size_t size = (size_t)status.st_size + 1;
    group->text = malloc(size);
    ssize_t length = group->text ? sp_read_text(path, group->text, size) : -1;
    if (length < 0)
        return sp_fail(error, "cannot read the group file %s: %m", path);
    if (strlen(group->text) != (size_t)length)
        return sp_fail(error, "the group file %s is binary or UTF-16; save it as UTF-8", path);
    normalise(group->text);
    return 0;
}

static char *without_comment(char *line)
{
    for (char *hash = strchr(line, '#'); hash; hash = strchr(hash + 1, '#')) {
        if (hash == line || hash[-1] == ' ') {
            *hash = '\0';
            break;
        }
    }
    return sp_trim(line);
}

/* What follows the keyword and an optional colon, or NULL if the line starts otherwise. */
static const char *after_keyword(const char *line, const char *keyword)
{
    if (!sp_name_starts(line, keyword))
        return NULL;
    const char *rest = line + strlen(keyword);
    return *rest == '\0' || *rest == ' ' || *rest == ':' ? rest + strspn(rest, ": ") : NULL;
}

/* A heading stands alone, since a metric may well be called "Long stalls". */
static bool enter_section(struct reader *reader, const char *line)
{
    static const char *const headings[] = {
        [EVENTSET] = "EVENTSET", [METRICS] = "METRICS", [SUMMARY] = "SUMMARY", [LONG] = "LONG"};
    for (enum section section = EVENTSET; section < SECTION_COUNT; section++) {
        const char *rest = after_keyword(line, headings[section]);
        if (!rest || (reader->section == LONG && reader->seen[section]))
            continue;
        if (*rest == '\0' || strncmp(line, "LONG ", 5) == 0) {
            reader->section = section;
            reader->seen[section] = true;
            return true;
        }
    }
    return false;
}

static int read_preamble(struct sp_group *group, const char *line, struct sp_error *error)
{
    const char *description = after_keyword(line, "SHORT");
    if (description)
        group->description = description;
    else if (sp_is_alike(line, "REQUIRE_NOHT"))
        group->needs_smt_off = true;
    else
        return sp_fail(error, "expected SHORT or EVENTSET, not '%.40s'", line);
    return 0;
}

static int check_symbol(const struct sp_event_list *events, const char *symbol,
                        struct sp_error *error)
{
    static const char allowed[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"
                                  "0123456789:=";
    if (symbol[strspn(symbol, allowed)] || strchr("0123456789:=", symbol[0]))
        return sp_fail(error, "the symbol '%s' is not a letter, then letters, digits and '_'",
                       symbol);
    if (sp_is_alike(symbol, "time") || sp_is_alike(symbol, "summed_time"))
        return sp_fail(error, "the symbol '%s' is taken: it is the region's time", symbol);
    char stem[SP_GROUP_TEXT_SIZE];
    size_t length = strcspn(symbol, ":");
    snprintf(stem, sizeof stem, "%.*s", (int)length, symbol);
    for (size_t i = 0; i < events->count; i++) {
        const char *other = events->at[i].symbol;
        if (strcspn(other, ":") == length && sp_name_starts(other, stem))
            return sp_fail(error, "the symbol '%s' is defined twice", stem);
    }
    return 0;
}

static int read_event(struct sp_event_list *events, char *line, struct sp_error *error)
{
    if (strlen(line) >= SP_GROUP_TEXT_SIZE)
        return sp_fail(error, "an event's line holds at most %d bytes", SP_GROUP_TEXT_SIZE - 1);
    char *rest = line;
    const char *symbol = strsep(&rest, " ");
    if (!rest)
        return sp_fail(error, "expected a symbol and an event, not only '%s'", symbol);
    if (check_symbol(events, symbol, error) < 0)
        return -1;
    struct sp_group_event *event = &events->at[events->count];
    snprintf(event->symbol, sizeof event->symbol, "%s", symbol);
    while (rest) {
        const char *name = sp_trim(strsep(&rest, "|"));
        if (!*name || strpbrk(name, " ,"))
            return sp_fail(error, "expected one event, or several with '|' between, not '%s'",
                           name);
        sp_append(event->name, sizeof event->name, "%s%s", *event->name ? "|" : "", name);
    }
    events->count++;
    return 0;
}

static char *word_before(char *line, char *end)
{
    while (end > line && end[-1] == ' ')
        end--;
    while (end > line && end[-1] != ' ')
        end--;
    return end;
}

/* Whether the formula that starts at `formula` must reach back to the word before it. */
static bool reaches_back(const char *word, const char *formula)
{
    int open = 0;
    for (const char *c = formula; *c; c++)
        open += (*c == '(') - (*c == ')');
    const char *last = word + strcspn(word, " ") - 1;
    bool after_function =
        last - word >= 2 && (sp_name_starts(last - 2, "max") || sp_name_starts(last - 2, "min"));
    return open < 0 || strchr("+-*/,", *formula) || strchr("+-*/(,", *last) ||
           (*formula == '(' && after_function);
}

/* The formula is the last word, and the words before it that an operator ties to it. */
static char *find_formula(char *line)
{
    char *formula = word_before(line, line + strlen(line));
    for (char *word; (word = word_before(line, formula)) > line && reaches_back(word, formula);)
        formula = word;
    return formula;
}

static int read_metric(struct reader *reader, char *line, struct sp_error *error)
{
    struct sp_group *group = reader->group;
    if (group->metric_count == SP_MAX_METRICS)
        return sp_fail(error, "a group holds at most %d metrics", SP_MAX_METRICS);
    char *formula = find_formula(line);
    char *end = formula;
    while (end > line && strchr(" =:", end[-1]))
        end--;
    bool lacks_operand = strchr("+-*/", formula[0]) && formula[1] == ' ';
    if (end == line || strchr("+-*/(,", end[-1]) || lacks_operand)
        return sp_fail(error, "expected a name and a formula, not only '%.40s'", line);
    *end = '\0';
    reader->metric_lines[group->metric_count] = reader->line;
    group->metrics[group->metric_count++] = (struct sp_metric){.name = line, .formula = formula};
    return 0;
}

/* The rest of the group is still worth counting. */
static void leave_out(struct reader *reader, const struct sp_error *error)
{
    struct sp_group *group = reader->group;
    if (group->broken_metrics++ == 0)
        snprintf(group->fault, sizeof group->fault, "%.150s:%d: %.250s; that line is left out",
                 reader->file, reader->line, error->text);
}

static int read_summary(struct reader *reader, const char *line, struct sp_error *error)
{
    if (reader->summary_count == SP_MAX_MAIN_METRICS)
        return sp_fail(error, "SUMMARY lists at most %d metrics", SP_MAX_MAIN_METRICS);
    reader->summary[reader->summary_count].name = line;
    reader->summary[reader->summary_count++].line = reader->line;
    return 0;
}

static int read_line(struct reader *reader, char *line, struct sp_error *error)
{
    line = without_comment(line);
    if (!*line || enter_section(reader, line))
        return 0;
    switch (reader->section) {
    case PREAMBLE:
        return read_preamble(reader->group, line, error);
    case EVENTSET:
        if (reader->group->events.count < SP_MAX_COUNTERS)
            return read_event(&reader->group->events, line, error);
        sp_fail(error, "a group holds at most %d events", SP_MAX_COUNTERS);
        leave_out(reader, error);
        return 0;
    case METRICS:
    case SUMMARY:
        if ((reader->section == METRICS ? read_metric(reader, line, error)
                                        : read_summary(reader, line, error)) < 0)
            leave_out(reader, error);
        return 0;
    default:
        return 0;
    }
}

static struct sp_metric *find_metric(struct sp_group *group, const char *name)
{
    for (size_t i = 0; i < group->metric_count; i++)
        if (sp_is_alike(group->metrics[i].name, name))
            return &group->metrics[i];
    return NULL;
}

/* Runs once all is read, since the sections may come in any order. */
static void check_metrics(struct reader *reader, struct sp_error *error)
{
    struct sp_group *group = reader->group;
    size_t count = group->metric_count;
    group->metric_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct sp_metric metric = group->metrics[i];
        reader->line = reader->metric_lines[i];
        int result = find_metric(group, metric.name)
                         ? sp_fail(error, "the metric '%s' is defined twice", metric.name)
                         : sp_group_check_formula(group, metric.formula, error);
        if (result == 0)
            group->metrics[group->metric_count++] = metric;
        else
            leave_out(reader, error);
    }
    for (size_t i = 0; i < reader->summary_count; i++) {
        struct sp_metric *metric = find_metric(group, reader->summary[i].name);
        reader->line = reader->summary[i].line;
        if (metric) {
            metric->is_main = true;
        } else {
            sp_fail(error, "METRICS has no '%s'", reader->summary[i].name);
            leave_out(reader, error);
        }
    }
    if (group->broken_metrics > 1)
        sp_append(group->fault, sizeof group->fault, ", and %zu more", group->broken_metrics - 1);
}

static int parse(struct sp_group *group, const char *path, struct sp_error *error)
{
    struct reader reader = {.group = group, .file = basename(path)};
    int result = 0;
    for (char *rest = group->text; rest && result == 0;) {
        reader.line++;
        result = read_line(&reader, strsep(&rest, "\n"), error);
    }
    if (result == 0 && group->events.count == 0)
        return sp_fail(error, "%s: no event is listed under EVENTSET", path);
    if (result < 0)
        return sp_fail(error, "%s:%d: %s", path, reader.line, error->text);
    check_metrics(&reader, error);
    sp_group_finish(group);
    return 0;
}

struct sp_group *sp_group_read(const char *path, struct sp_error *error)
{
    struct sp_group *group = calloc(1, sizeof *group);
    if (!group) {
        sp_fail(error, "out of memory");
        return NULL;
    }
    const char *file = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    size_t length = strlen(file) - (sp_name_ends(file, ".txt") ? strlen(".txt") : 0);
    snprintf(group->name, sizeof group->name, "%.*s", (int)length, file);
    group->description = "";
    if (load_text(group, path, error) == 0 && parse(group, path, error) == 0)
        return group;
    sp_group_destroy(group);
    return NULL;
}
