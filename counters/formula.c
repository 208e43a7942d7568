/* A recursive-descent evaluator:
 *
 *     sum     = product {("+" | "-") product}
 *     product = factor {("*" | "/") factor}
 *     factor  = ("+" | "-") factor | number | symbol | [function] "(" sum {"," sum} ")"
 *
 * <ctype.h>, strtod() and strcasecmp() follow the application's locale, so none is used. */
#include "counters/formula.h"

#include <math.h>
#include <string.h>

#include "runtime/base/ascii.h"

enum { MAX_DEPTH = 64, QUOTED_LENGTH = 40 };

struct parser {
    const char *at;
    const struct sp_counter_set *set;
    const double *counts; /* NULL when only the form matters */
    double seconds, summed_seconds;
    size_t next_counter; /* sums tend to name counters in order, so searches start here */
    int depth;
    bool per_socket;
    bool failed;
    struct sp_error *error;
};

static bool is_letter(char c)
{
    return sp_is_letter(c) || c == '_';
}

/* Whether `symbol` is the word, in any case, with or without options after it. */
static bool is_named(const char *symbol, const char *word, size_t length)
{
    return sp_starts_alike(symbol, word, length) &&
           (symbol[length] == '\0' || symbol[length] == ':');
}

static bool accept(struct parser *parser, char c)
{
    while (*parser->at == ' ' || *parser->at == '\t')
        parser->at++;
    if (parser->failed || *parser->at != c)
        return false;
    parser->at += c != '\0';
    return true;
}

static double fail_here(struct parser *parser, const char *problem)
{
    if (!parser->failed && *parser->at)
        sp_fail(parser->error, "%s at '%.*s'", problem, QUOTED_LENGTH, parser->at);
    else if (!parser->failed)
        sp_fail(parser->error, "%s at the end of the formula", problem);
    parser->failed = true;
    return NAN;
}

static int parse_exponent(struct parser *parser)
{
    enum { BEYOND_ANY_DOUBLE = 10000 };
    const char *at = parser->at;
    if (sp_to_upper(*at) != 'E')
        return 0;
    bool negative = at[1] == '-';
    at += negative || at[1] == '+' ? 2 : 1;
    if (!sp_is_digit(*at))
        return 0;
    int exponent = 0;
    for (; sp_is_digit(*at); at++)
        if (exponent < BEYOND_ANY_DOUBLE)
            exponent = exponent * 10 + (*at - '0');
    parser->at = at;
    return negative ? -exponent : exponent;
}

static double parse_number(struct parser *parser)
{
    double digits = 0;
    double exponent = 0;
    for (; sp_is_digit(*parser->at); parser->at++)
        digits = digits * 10 + (*parser->at - '0');
    if (*parser->at == '.')
        for (parser->at++; sp_is_digit(*parser->at); parser->at++, exponent--)
            digits = digits * 10 + (*parser->at - '0');
    exponent += parse_exponent(parser);
    /* Small powers of ten are exact and their inverses are not, so this rounds only once. */
    return exponent < 0 ? digits / pow(10, -exponent) : digits * pow(10, exponent);
}

static double look_up(struct parser *parser, const char *word, size_t length)
{
    const struct sp_counter_set *set = parser->set;
    /* A LIKWID counter is the same one with and without its options: PMC0:EDGEDETECT is PMC0. */
    const char *options = memchr(word, ':', length);
    size_t stem = options ? (size_t)(options - word) : length;
    size_t index = parser->next_counter;
    for (size_t tried = 0; tried < set->counter_count; tried++, index++) {
        if (index == set->counter_count)
            index = 0;
        if (is_named(set->counters[index].symbol, word, stem)) {
            parser->next_counter = index + 1;
            parser->per_socket |= set->counters[index].per_socket;
            return parser->counts ? parser->counts[index] : NAN;
        }
    }
    for (size_t i = 0; i < set->constant_count; i++)
        if (is_named(set->constants[i].symbol, word, stem))
            return set->constants[i].value;
    if (is_named("time", word, length))
        return parser->seconds;
    if (is_named("summed_time", word, length))
        return parser->summed_seconds;
    sp_fail(parser->error, "unknown symbol '%.*s'", (int)length, word);
    parser->failed = true;
    return NAN;
}

/* parse_factor() bounds the recursion. */
static double parse_sum(struct parser *parser);

static double parse_extreme(struct parser *parser, bool largest)
{
    double best = parse_sum(parser);
    while (accept(parser, ',')) {
        double value = parse_sum(parser);
        if (isnan(value) || (largest ? value > best : value < best))
            best = value;
    }
    return accept(parser, ')') ? best : fail_here(parser, "expected ')'");
}

static double parse_word(struct parser *parser)
{
    const char *word = parser->at;
    while (is_letter(*parser->at) || sp_is_digit(*parser->at) || *parser->at == ':' ||
           *parser->at == '=')
        parser->at++;
    size_t length = (size_t)(parser->at - word);
    if (!accept(parser, '('))
        return look_up(parser, word, length);
    bool largest = is_named("max", word, length);
    if (largest || is_named("min", word, length))
        return parse_extreme(parser, largest);
    parser->at = word;
    return fail_here(parser, "expected the function max or min");
}

static double parse_factor(struct parser *parser)
{
    double value;
    if (++parser->depth > MAX_DEPTH) {
        value = fail_here(parser, "nested more than 64 deep");
    } else if (accept(parser, '-')) {
        value = -parse_factor(parser);
    } else if (accept(parser, '+')) {
        value = parse_factor(parser);
    } else if (accept(parser, '(')) {
        value = parse_sum(parser);
        if (!accept(parser, ')'))
            fail_here(parser, "expected ')'");
    } else if (sp_is_digit(parser->at[0]) || (parser->at[0] == '.' && sp_is_digit(parser->at[1]))) {
        value = parse_number(parser);
    } else if (is_letter(*parser->at)) {
        value = parse_word(parser);
    } else {
        value = fail_here(parser, "expected a number, a symbol or '('");
    }
    parser->depth--;
    return value;
}

static double parse_product(struct parser *parser)
{
    double value = parse_factor(parser);
    for (;;) {
        if (accept(parser, '*')) {
            value *= parse_factor(parser);
        } else if (accept(parser, '/')) {
            /* An infinity could vanish later, as in 1/(a/0), and pass for a result. */
            double divisor = parse_factor(parser);
            value = divisor == 0 ? NAN : value / divisor;
        } else {
            return value;
        }
    }
}

static double parse_sum(struct parser *parser)
{
    double value = parse_product(parser);
    for (;;) {
        if (accept(parser, '+'))
            value += parse_product(parser);
        else if (accept(parser, '-'))
            value -= parse_product(parser);
        else
            return value;
    }
}

int sp_formula_evaluate(const char *formula, const struct sp_counter_set *set, const double *counts,
                        double seconds, double *value, struct sp_error *error)
{
    return sp_formula_evaluate_sums(formula, set, counts, seconds, seconds, value, error);
}

int sp_formula_evaluate_sums(const char *formula, const struct sp_counter_set *set,
                             const double *counts, double seconds, double summed_seconds,
                             double *value, struct sp_error *error)
{
    struct parser parser = {.at = formula,
                            .set = set,
                            .counts = counts,
                            .seconds = seconds,
                            .summed_seconds = summed_seconds,
                            .error = error};
    double result = parse_sum(&parser);
    if (!accept(&parser, '\0'))
        fail_here(&parser, "expected an operator");
    *value = !parser.failed && isfinite(result) ? result : NAN;
    return parser.failed ? -1 : 0;
}

bool sp_formula_is_per_socket(const char *formula, const struct sp_counter_set *set)
{
    struct sp_error ignored;
    struct parser parser = {.at = formula, .set = set, .error = &ignored};
    parse_sum(&parser);
    return parser.per_socket;
}
