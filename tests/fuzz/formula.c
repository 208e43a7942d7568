/* A formula that passes the check can be evaluated, and gives a number or NaN. */
#include "counters/formula.h"

#include <math.h>

#include "tests/fuzz/target.h"

static const struct sp_counter counters[] = {{"A", "PMC0", false}, {"B", "MBOX0C1", true}};
static const struct sp_constant constants[] = {{"inverseClock", 4e-10}};
static const struct sp_counter_set set = {
    .counters = counters, .counter_count = 2, .constants = constants, .constant_count = 1};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *formula = as_text(data, size);
    struct sp_error error = {""};
    double value = 0;
    int checked = sp_formula_evaluate(formula, &set, NULL, 1, &value, &error);
    assert(checked == 0 || error.text[0]);
    int evaluated = sp_formula_evaluate(formula, &set, (double[]){3e9, 0}, 2, &value, &error);
    assert(evaluated == checked && (evaluated < 0 || !isinf(value)));
    bool is_per_socket = sp_formula_is_per_socket(formula, &set);
    assert(!is_per_socket || strcasestr(formula, "MBOX0C1"));
    free(formula);
    return 0;
}
