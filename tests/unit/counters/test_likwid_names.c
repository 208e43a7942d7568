#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdio.h>
#include <string.h>

#include "counters/likwid/markers.h"
#include "counters/likwid/units.h"

static void counters_are_classed_by_what_they_cover(void **state)
{
    (void)state;
    static const struct {
        const char *symbol, *name;
        enum sp_unit unit;
    } cases[] = {
        {"PMC0:EDGEDETECT", "X", SP_UNIT_CPU},
        {"fixc1", "X", SP_UNIT_CPU},
        {"APERF", "APERF", SP_UNIT_CPU},
        {"PWR0", "RAPL_CORE_ENERGY", SP_UNIT_CORE},
        {"PWR0", "PWR_PKG_ENERGY", SP_UNIT_SOCKET},
        {"CPMC0", "X", SP_UNIT_CACHE},
        {"UPMC0", "X", SP_UNIT_SOCKET},
        {"MBOX3C1", "X", SP_UNIT_SOCKET},
        {"UBOXFIX", "X", SP_UNIT_SOCKET},
        {"TMP0", "TEMP_CORE", SP_UNIT_GAUGE},
        {"SBOX0FIX", "QPI_RATE", SP_UNIT_GAUGE},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct sp_group_event event;
        snprintf(event.symbol, sizeof event.symbol, "%s", cases[i].symbol);
        snprintf(event.name, sizeof event.name, "%s", cases[i].name);
        assert_int_equal(sp_likwid_unit(&event), cases[i].unit);
    }
}

static void plain_names_are_their_own_tags(void **state)
{
    (void)state;
    char tag[SP_MARKER_TAG_SIZE];
    sp_marker_tag("solve: step-2/L\xC3\xB6sung", tag);
    assert_string_equal(tag, "solve: step-2/L\xC3\xB6sung");
}

static void altered_names_stay_apart(void **state)
{
    (void)state;
    char first[SP_MARKER_TAG_SIZE];
    char second[SP_MARKER_TAG_SIZE];
    sp_marker_tag("a,b", first);
    sp_marker_tag("a\nb", second);
    assert_memory_equal(first, "a_b~", 4);
    assert_string_not_equal(first, second);
    sp_marker_tag(first, second);
    assert_string_not_equal(first, second);
    sp_marker_tag("", first);
    assert_int_equal(first[0], '~');
}

static void long_names_are_cut_between_characters(void **state)
{
    (void)state;
    char name[256] = "x";
    char tag[SP_MARKER_TAG_SIZE];
    for (size_t at = 1; at < 200; at += 2)
        memcpy(name + at, "\xC3\xB6", 3);
    sp_marker_tag(name, tag);
    assert_memory_equal(strchr(tag, '~') - 2, "\xC3\xB6", 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counters_are_classed_by_what_they_cover),
        cmocka_unit_test(plain_names_are_their_own_tags),
        cmocka_unit_test(altered_names_stay_apart),
        cmocka_unit_test(long_names_are_cut_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
