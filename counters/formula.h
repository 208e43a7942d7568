/* The one evaluator of metric formulas. Thread-safe, and independent of the locale. */
#ifndef SP_COUNTERS_FORMULA_H
#define SP_COUNTERS_FORMULA_H

#include "runtime/base/error.h"
#include "runtime/plugins/counters.h"

/* Evaluates `formula` over one count per counter of `set`, its constants, and `time`. Fails for a
 * malformed formula or an unknown symbol. The value is NaN if it rests on a NaN count or is not
 * finite. With NULL for `counts` it only checks the formula. */
int sp_formula_evaluate(const char *formula, const struct sp_counter_set *set, const double *counts,
                        double seconds, double *value, struct sp_error *error);

/* Does what sp_formula_evaluate() does, for counts that are summed over ranks or threads. `seconds`
 * is the longest of their times, and `summed_seconds` their sum, which a formula calls
 * `summed_time`. */
int sp_formula_evaluate_sums(const char *formula, const struct sp_counter_set *set,
                             const double *counts, double seconds, double summed_seconds,
                             double *value, struct sp_error *error);

/* Whether the formula uses a counter that counts a whole socket. */
bool sp_formula_is_per_socket(const char *formula, const struct sp_counter_set *set);

#endif
