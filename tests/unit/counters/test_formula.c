#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "counters/formula.h"

static const struct sp_counter counters[] = {
    {"A", "PMC1", false},   {"B", "PMC10", false}, {"C", "CBOX0C0:STATE=0x3F", true},
    {"D", "ABSENT", false}, {"E", "ZERO", false},
};
static const double counts[] = {6, 4, 10, NAN, 0};
static const struct sp_constant constants[] = {{"inverseClock", 0.25}};
static const struct sp_counter_set set = {
    .counters = counters, .counter_count = 5, .constants = constants, .constant_count = 1};

static double value_of(const char *formula)
{
    struct sp_error error;
    double value;
    if (sp_formula_evaluate(formula, &set, counts, 2, &value, &error) < 0)
        fail_msg("%s: %s", formula, error.text);
    return value;
}

static void expect(const char *formula, double expected)
{
    if (value_of(formula) != expected)
        fail_msg("%s gave %.17g, not %.17g", formula, value_of(formula), expected);
}

static void expect_error(const char *formula, const char *message)
{
    struct sp_error error;
    double value;
    assert_int_equal(sp_formula_evaluate(formula, &set, counts, 2, &value, &error), -1);
    assert_true(isnan(value));
    if (!strstr(error.text, message))
        fail_msg("%.40s: %s", formula, error.text);
}

static void arithmetic(void **state)
{
    (void)state;
    expect("1+2*3", 7);
    expect("(1+2)*3", 9);
    expect("8-3-2", 3);
    expect("16/4/2", 2);
    expect(" -PMC1 * -2 + +1 ", 13);
    expect("max(PMC1, PMC10, 5)+MIN(PMC1,PMC10)", 10);
}

static void numbers_are_exact(void **state)
{
    (void)state;
    expect("1.E-06", 1e-6);
    expect("1.0E-09", 1e-9);
    expect("1E-6", 1e-6);
    expect("2.5e+3", 2500);
    expect(".125", 0.125);
    expect("64.0", 64);
}

static void symbols(void **state)
{
    (void)state;
    expect("PMC10-PMC1", -2);
    expect("pmc1/Time", 3);
    expect("PMC10*inverseClock", 1);
    expect("CBOX0C0:STATE=0x3F+1", 11);
    expect("CBOX0C0", 10);
    expect("PMC1:EDGEDETECT", 6);
}

static void what_is_undefined_is_absent(void **state)
{
    (void)state;
    const char *const formulas[] = {"0*ABSENT",  "max(1,ABSENT)", "max(ABSENT,1)", "min(1,ABSENT)",
                                    "PMC1/ZERO", "1/(PMC1/ZERO)", "1E999999999999"};
    for (size_t i = 0; i < sizeof formulas / sizeof *formulas; i++)
        assert_true(isnan(value_of(formulas[i])));
}

static void mistakes_are_named(void **state)
{
    (void)state;
    expect_error("PMC2", "unknown symbol 'PMC2'");
    expect_error("PMC", "unknown symbol 'PMC'");
    expect_error("", "at the end");
    expect_error("(1+2", "expected ')'");
    expect_error("1+2)", "at ')'");
    expect_error("1,5*PMC1", "at ',5*PMC1'");
    expect_error("2PMC1", "expected an operator");
    expect_error("sqrt(4)", "max or min at 'sqrt(4)'");
}

static void nesting_is_bounded(void **state)
{
    (void)state;
    static char formula[1 << 20];
    memset(formula, '(', sizeof formula - 1);
    expect_error(formula, "nested");
    memset(formula, '-', sizeof formula - 1);
    expect_error(formula, "nested");
}

static void socket_scope_spreads(void **state)
{
    (void)state;
    assert_true(sp_formula_is_per_socket("PMC1/CBOX0C0:STATE=0x3F", &set));
    assert_false(sp_formula_is_per_socket("PMC1/time", &set));
}

/* Turkish has a decimal comma, and its capital of 'i' is not 'I'. */
static void locale_does_not_matter(void **state)
{
    (void)state;
    assert_int_equal(system("localedef -i tr_TR -f ISO-8859-9 ./tr_TR"), 0);
    setenv("LOCPATH", ".", 1);
    assert_non_null(setlocale(LC_ALL, "tr_TR"));
    assert_string_equal(localeconv()->decimal_point, ",");
    expect("min(1.5,TIME)*INVERSECLOCK", 0.375);
    setlocale(LC_ALL, "C");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arithmetic),
        cmocka_unit_test(numbers_are_exact),
        cmocka_unit_test(symbols),
        cmocka_unit_test(what_is_undefined_is_absent),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(nesting_is_bounded),
        cmocka_unit_test(socket_scope_spreads),
        cmocka_unit_test(locale_does_not_matter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
