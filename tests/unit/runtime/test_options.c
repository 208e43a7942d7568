#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "runtime/base/options.h"

static struct sp_options options;
static struct sp_error error;

static int start_afresh(void **state)
{
    (void)state;
    sp_options_init(&options);
    return clearenv();
}

static void sizes_are_read_as_people_type_them(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        uint64_t bytes;
    } cases[] = {{"0", 0},          {"4096", 4096},      {"12B", 12},
                 {"2k", 2048},      {"500M", 500 << 20}, {"500 MB", 500 << 20},
                 {"1GiB", 1 << 30}, {"1.5G", 3 << 29},   {"2T", UINT64_C(2) << 40}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_int_equal(sp_options_set(&options, "max-size", cases[i].text, &error), 0);
        assert_int_equal(options.max_size, cases[i].bytes);
    }
}

static void a_bad_size_is_named_and_changes_nothing(void **state)
{
    (void)state;
    static const char *const texts[] = {"-1", "1,5G", "1.5", "G", "2X", "1e9", "9999P", "2GG"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        assert_int_equal(sp_options_set(&options, "max-size", texts[i], &error), -1);
        assert_non_null(strstr(error.text, texts[i]));
        assert_int_equal(options.max_size, SP_SIZE_AUTO);
    }
}

static void text_is_refused_rather_than_cut(void **state)
{
    (void)state;
    char label[sizeof options.label + 1] = "";
    memset(label, 'x', sizeof options.label);
    assert_int_equal(sp_options_set(&options, "label", label, &error), -1);
    assert_string_equal(error.text, "label is longer than 1023 bytes");
    assert_int_equal(sp_options_set(&options, "label", label + 1, &error), 0);
    assert_string_equal(options.label, label + 1);
}

static void malformed_hints_are_refused(void **state)
{
    (void)state;
    static const char *const texts[] = {"cb_nodes",
                                        "=1",
                                        "a=",
                                        "a=1 b=2",
                                        "a=1;b=2",
                                        "a b=1",
                                        "a=1,b",
                                        "cb_nodes=0",
                                        "cb_nodes=two",
                                        "cb_buffer_size=16",
                                        "striping_unit=4294967296"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        assert_int_equal(sp_options_set(&options, "mpi-io-hints", texts[i], &error), -1);
    assert_int_equal(sp_options_set(&options, "mpi-io-hints", "a=1,striping_unit=4M", &error), -1);
    assert_string_equal(error.text, "mpi-io-hints needs a plain number from 65536 to 2147483647 "
                                    "for striping_unit, not '4M'");
    assert_string_equal(options.mpi_io_hints, "");
}

static const char *unusual_value(const struct sp_option *option)
{
    switch (option->kind) {
    case SP_OPTION_FLAG:
        return "Yes";
    case SP_OPTION_CHOICE:
        return strrchr(option->argument, '|') + 1;
    case SP_OPTION_SIZE:
    case SP_OPTION_SECONDS:
    case SP_OPTION_RATE:
        return "17";
    case SP_OPTION_HINTS:
        return "cb_nodes=2, cb_config_list = *:1";
    default:
        return "a b,'c'=\n";
    }
}

static void every_option_survives_the_environment(void **state)
{
    (void)state;
    static struct sp_options read;
    for (const struct sp_option *option = sp_option_table(); option->name; option++) {
        sp_options_init(&options);
        sp_options_init(&read);
        assert_int_equal(sp_options_set(&options, option->name, unusual_value(option), &error), 0);
        assert_memory_not_equal(&read, &options, sizeof read);
        assert_int_equal(sp_options_export(&options), 0);
        assert_int_equal(sp_options_read_environment(&read, &error), 0);
        assert_memory_equal(&read, &options, sizeof read);
    }
}

static void a_bad_variable_is_named(void **state)
{
    (void)state;
    setenv("SCOPE_PROFILER_LIKWID_ACCESS", "msr", 1);
    assert_int_equal(sp_options_read_environment(&options, &error), -1);
    assert_string_equal(
        error.text, "SCOPE_PROFILER_LIKWID_ACCESS must be one of default|direct|daemon, not 'msr'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(sizes_are_read_as_people_type_them, start_afresh),
        cmocka_unit_test_setup(a_bad_size_is_named_and_changes_nothing, start_afresh),
        cmocka_unit_test_setup(text_is_refused_rather_than_cut, start_afresh),
        cmocka_unit_test_setup(malformed_hints_are_refused, start_afresh),
        cmocka_unit_test_setup(every_option_survives_the_environment, start_afresh),
        cmocka_unit_test_setup(a_bad_variable_is_named, start_afresh),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
