#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <glob.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "counters/formula.h"
#include "counters/group/group.h"
#include "counters/group/names.h"

#define LIKWID_GROUPS "/usr/share/likwid/perfgroups"

static struct sp_group *read_text(const char *text, struct sp_error *error)
{
    FILE *file = fopen("mine.txt", "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
    return sp_group_read("mine.txt", error);
}

static void expect_the_example(const char *text, const char *formula)
{
    struct sp_error error;
    struct sp_group *group = read_text(text, &error);
    if (!group) {
        fail_msg("%s", error.text);
        return;
    }
    assert_string_equal(group->name, "mine");
    assert_string_equal(group->description, "My group");
    assert_int_equal(group->events.count, 2);
    assert_string_equal(group->events.at[0].name, "PAPI_DP_OPS|PAPI_FP_OPS");
    assert_string_equal(group->events.at[1].symbol, "C");
    assert_int_equal(group->metric_count, 2);
    assert_string_equal(group->metrics[0].name, "Long stalls");
    assert_string_equal(group->metrics[1].name, "Rate [1/s]");
    assert_string_equal(group->metrics[1].formula, formula);
    assert_true(!group->metrics[0].is_main && group->metrics[1].is_main);
    assert_true(group->events.at[0].required && !group->events.at[1].required);
    sp_group_destroy(group);
}

static void files_as_people_save_them(void **state)
{
    (void)state;
    expect_the_example("SHORT My group\nEVENTSET\nF PAPI_DP_OPS|PAPI_FP_OPS\nC X\n"
                       "METRICS\nLong stalls C\nRate [1/s] F/time\nSUMMARY\nRate [1/s]\n"
                       "LONG\nMetrics\nare free text = here (\n",
                       "F/time");
    expect_the_example("\xEF\xBB\xBF# A comment\r\nshort:\tMy group\r\n\r\n EventSet: \r\n"
                       "\tF\tPAPI_DP_OPS | PAPI_FP_OPS # both\r\n\r\nC\xC2\xA0X\r\nmetrics\r\n"
                       "Long  stalls: c\r\nRate [1/s] = max (2 * f, 1) / time\r\n"
                       "summary\r\nrate [1/S]",
                       "max (2 * f, 1) / time");
    expect_the_example("SHORT My group\rSUMMARY\rRate [1/s]\rMETRICS\rLong stalls C\r"
                       "Rate [1/s] ( F -1 )/ time\rEVENTSET\rF PAPI_DP_OPS |PAPI_FP_OPS\rC X\r",
                       "( F -1 )/ time");
}

static void mistakes_name_file_and_line(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "mine.txt: no event"},
        {"A X\n", "mine.txt:1: expected SHORT or EVENTSET"},
        {"EVENTSET\r\n\r\nX\r\n", "mine.txt:3: expected a symbol and an event"},
        {"EVENTSET\nA X Y\n", "mine.txt:2: expected one event"},
        {"EVENTSET\nA X\na Y\n", "mine.txt:3: the symbol 'a' is defined twice"},
        {"EVENTSET\nA-B X\n", "mine.txt:2: the symbol 'A-B'"},
        {"EVENTSET\nTime X\n", "mine.txt:2: the symbol 'Time' is taken"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct sp_error error;
        assert_null(read_text(cases[i][0], &error));
        if (!strstr(error.text, cases[i][1]))
            fail_msg("expected \"%s\", got \"%s\"", cases[i][1], error.text);
    }
}

static void faulty_metrics_are_left_out(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"EVENTSET\nA X\nMETRICS\nA/2\n", "mine.txt:4: expected a name and a formula"},
        {"EVENTSET\nA X\nMETRICS\nA / 2\n", "mine.txt:4: expected a name and a formula"},
        {"EVENTSET\nA X\nMETRICS\nA - 2\n", "mine.txt:4: expected a name and a formula"},
        {"EVENTSET\nA X\nMETRICS\nm A\nn B / A\n", "mine.txt:5: unknown symbol 'B'"},
        {"EVENTSET\nA X\nMETRICS\nm A\nM A\n", "mine.txt:5: the metric 'M' is defined twice"},
        {"EVENTSET\nA X\nMETRICS\nm A\nSUMMARY\nn\n", "mine.txt:6: METRICS has no 'n'"},
        {"EVENTSET\nA X\nSUMMARY\na\nb\nc\nd\n", "mine.txt:7: SUMMARY lists at most 3"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct sp_error error;
        struct sp_group *group = read_text(cases[i][0], &error);
        assert_non_null(group);
        if (!strstr(group->fault, cases[i][1]))
            fail_msg("expected \"%s\", got \"%s\"", cases[i][1], group->fault);
        assert_int_equal(group->metric_count, strstr(cases[i][0], "\nm A\n") != NULL);
        sp_group_destroy(group);
    }
}

static void too_many_events_are_left_out(void **state)
{
    (void)state;
    char text[4096] = "EVENTSET\n";
    struct sp_error error;
    for (int i = 0; i <= SP_MAX_COUNTERS; i++)
        sp_append(text, sizeof text, "A%d X\n", i);
    sp_append(text, sizeof text, "METRICS\nFirst A0\nAll A0+A128\n");
    struct sp_group *group = read_text(text, &error);
    assert_non_null(strstr(group->fault, "mine.txt:130: a group holds at most 128 events"));
    assert_int_equal(group->metric_count, 1);
    sp_group_destroy(group);
}

static void event_lists(void **state)
{
    (void)state;
    struct sp_error error;
    struct sp_group *group = sp_group_of_events("A:PMC0, B:PMC1:EDGEDETECT,,a:pmc0", &error);
    assert_int_equal(group->events.count, 2);
    assert_true(sp_group_split_counters(group));
    assert_string_equal(group->events.at[1].name, "B");
    assert_string_equal(group->events.at[1].symbol, "PMC1:EDGEDETECT");
    sp_group_destroy(group);

    group = sp_group_of_events("A:PMC0,perf::PAGE-FAULTS", &error);
    assert_false(sp_group_split_counters(group));
    assert_string_equal(group->events.at[0].name, "A:PMC0");
    sp_group_destroy(group);
    assert_null(sp_group_of_events(" , ", &error));
}

static void expect_every_metric_has_a_value(const struct sp_group *group, const char *path)
{
    struct sp_counter counters[SP_MAX_COUNTERS];
    double counts[SP_MAX_COUNTERS];
    const struct sp_constant constants[] = {
        {"inverseClock", 4e-10}, {"num_sockets", 2}, {"num_numadomains", 8}};
    for (size_t i = 0; i < group->events.count; i++) {
        counters[i] = (struct sp_counter){.symbol = group->events.at[i].symbol};
        counts[i] = 1000 * sqrt((double)i + 2);
    }
    struct sp_counter_set set = {.counters = counters,
                                 .counter_count = group->events.count,
                                 .constants = constants,
                                 .constant_count = 3};
    size_t main_count = 0;
    for (size_t i = 0; i < group->metric_count; i++) {
        const struct sp_metric *metric = &group->metrics[i];
        struct sp_error error;
        double value;
        sp_formula_evaluate(metric->formula, &set, counts, 2, &value, &error);
        if (!isfinite(value) || strstr(metric->name, "PMC") || strstr(metric->name, "+CBOX"))
            fail_msg("%s: '%s' is '%s'", path, metric->name, metric->formula);
        main_count += metric->is_main;
    }
    assert_in_range(main_count, group->metric_count > 0, SP_MAX_MAIN_METRICS);
}

/* These use a counter that their file does not define, or repeat a metric's name. */
static bool is_faulty_in_likwid(const char *path)
{
    static const char *const faulty[] = {
        "/arm8_n1/TLB.txt",  "/ivybridgeEP/UNCORECLOCK.txt",
        "/phi/VECTOR2.txt",  "/power8/CPISTACK1.txt",
        "/zen3/L2CACHE.txt", "/zen3/L3CACHE.txt",
    };
    for (size_t i = 0; i < sizeof faulty / sizeof *faulty; i++)
        if (sp_name_ends(path, faulty[i]))
            return true;
    return false;
}

static void every_group_of_likwid_evaluates(void **state)
{
    (void)state;
    glob_t files;
    assert_int_equal(glob(LIKWID_GROUPS "/*/*.txt", 0, NULL, &files), 0);
    assert_true(files.gl_pathc > 500);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        const char *path = files.gl_pathv[i];
        struct sp_error error;
        struct sp_group *group = sp_group_read(path, &error);
        if (!group) {
            fail_msg("%s", error.text);
            return;
        }
        assert_in_range(group->broken_metrics, 0, is_faulty_in_likwid(path));
        expect_every_metric_has_a_value(group, path);
        sp_group_destroy(group);
    }
    globfree(&files);
}

static void main_metrics_of_likwid(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {LIKWID_GROUPS "/zen3/FLOPS_DP.txt", "CPI;DP [MFLOP/s];"},
        {LIKWID_GROUPS "/zen3/BRANCH.txt", "CPI;Branch misprediction ratio;"},
        {LIKWID_GROUPS "/zen3/DATA.txt", "CPI;Load to store ratio;"},
        {LIKWID_GROUPS "/skylakeX/L2.txt", "CPI;L2 bandwidth [MBytes/s];"},
        {LIKWID_GROUPS "/skylakeX/MEM_DP.txt",
         "DP [MFLOP/s];Memory bandwidth [MBytes/s];Operational intensity;"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct sp_error error;
        char names[256] = "";
        struct sp_group *group = sp_group_read(cases[i][0], &error);
        for (size_t j = 0; j < group->metric_count; j++)
            if (group->metrics[j].is_main)
                sp_append(names, sizeof names, "%s;", group->metrics[j].name);
        assert_string_equal(names, cases[i][1]);
        sp_group_destroy(group);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_as_people_save_them),
        cmocka_unit_test(mistakes_name_file_and_line),
        cmocka_unit_test(faulty_metrics_are_left_out),
        cmocka_unit_test(too_many_events_are_left_out),
        cmocka_unit_test(event_lists),
        cmocka_unit_test(every_group_of_likwid_evaluates),
        cmocka_unit_test(main_metrics_of_likwid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
