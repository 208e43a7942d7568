/* The line through a node's clock comparisons, against a clock whose truth is known. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "runtime/journal/alignment.h"
#include "runtime/journal/format.h"

#define SECOND INT64_C(1000000000)
#define EPOCH (1800000000 * SECOND)

static int64_t true_offset(int64_t local_ns, double drift)
{
    return EPOCH + (int64_t)(drift * (double)local_ns);
}

/* As wrong as its stated error allows: `side` is -1 or 1. */
static struct sp_offset_sample sample(int64_t local_ns, double drift, int64_t error_ns, int side)
{
    return (struct sp_offset_sample){local_ns, true_offset(local_ns, drift) + side * error_ns,
                                     error_ns};
}

static void assert_bound_holds(const struct sp_alignment *alignment, double drift, int64_t from_ns,
                               int64_t to_ns)
{
    const int64_t rounding = 2;
    int64_t bound = sp_alignment_error(alignment, from_ns, to_ns) + rounding;
    for (int64_t step = 0; step <= 10; step++) {
        int64_t ns = from_ns + (to_ns - from_ns) / 10 * step;
        assert_in_range(llabs(sp_alignment_apply(alignment, ns) - ns - true_offset(ns, drift)), 0,
                        bound);
    }
}

static void test_the_bound_holds_for_the_worst_samples(void **state)
{
    (void)state;
    const int64_t start = 100 * SECOND;
    const double drifts[] = {0, 50e-6, -50e-6, SP_MOST_DRIFT, -SP_MOST_DRIFT};
    for (const double *drift = drifts; drift < drifts + sizeof drifts / sizeof *drifts; drift++) {
        for (int64_t span = 1000; span <= 1000000 * SECOND; span *= 10) {
            for (int sides = 0; sides < 4; sides++) {
                struct sp_offset_sample samples[] = {
                    sample(start, *drift, 3000, sides & 1 ? 1 : -1),
                    sample(start + span, *drift, 20000, sides & 2 ? 1 : -1)};
                for (int count = 1; count <= 2; count++) {
                    struct sp_alignment line = sp_alignment_fit(samples, count, SP_MOST_DRIFT);
                    assert_bound_holds(&line, *drift, start, start + span);
                    assert_bound_holds(&line, *drift, 0, start);
                    assert_bound_holds(&line, *drift, start, start + span + 60 * SECOND);
                }
            }
        }
    }
}

static void test_a_long_job_is_as_exact_as_its_worse_sample(void **state)
{
    (void)state;
    const int64_t day = 86400 * SECOND;
    struct sp_offset_sample samples[] = {sample(SECOND, 50e-6, 3000, 1),
                                         sample(day, 50e-6, 4000, -1)};
    struct sp_alignment line = sp_alignment_fit(samples, 2, SP_MOST_DRIFT);
    assert_int_equal(sp_alignment_error(&line, 0, day), 4001);
}

static void test_a_drift_past_the_assumed_one_is_corrected_too(void **state)
{
    (void)state;
    struct sp_offset_sample samples[] = {sample(0, 0.01, 200000, 1),
                                         sample(SECOND, 0.01, 200000, 1)};
    struct sp_alignment line = sp_alignment_fit(samples, 2, SP_MOST_DRIFT);
    assert_int_equal(sp_alignment_error(&line, 0, SECOND), 200001);
    assert_bound_holds(&line, 0.01, 0, SECOND);
}

static void test_a_jump_goes_into_the_bound_and_leaves_durations_alone(void **state)
{
    (void)state;
    struct sp_offset_sample samples[] = {{0, EPOCH, 1000}, {SECOND, EPOCH - 60 * SECOND, 1000}};
    struct sp_alignment line = sp_alignment_fit(samples, 2, SP_MOST_DRIFT);
    assert_int_equal(sp_alignment_apply(&line, SECOND) - sp_alignment_apply(&line, 0), SECOND);
    assert_in_range(sp_alignment_error(&line, 0, SECOND), 60 * SECOND, 61 * SECOND);
}

static void test_the_wall_clock_has_no_bound(void **state)
{
    (void)state;
    struct sp_alignment wall = {.first.offset_ns = EPOCH};
    assert_int_equal(sp_alignment_apply(&wall, 7), EPOCH + 7);
    assert_int_equal(sp_alignment_error(&wall, 0, SECOND), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_bound_holds_for_the_worst_samples),
        cmocka_unit_test(test_a_long_job_is_as_exact_as_its_worse_sample),
        cmocka_unit_test(test_a_drift_past_the_assumed_one_is_corrected_too),
        cmocka_unit_test(test_a_jump_goes_into_the_bound_and_leaves_durations_alone),
        cmocka_unit_test(test_the_wall_clock_has_no_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
