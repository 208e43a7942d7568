#include <locale.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "mpi/writer/summary/format.h"
#include "mpi/writer/text.h"

static void malformed_utf8_is_escaped(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"plain \\ \t", "plain \\ \t"},
        {"größe 行列 🙂", "größe 行列 🙂"},
        {"gr\xf6\xdf", "gr\\xf6\\xdf"},
        {"cut \xe8\xa1", "cut \\xe8\\xa1"},
        {"\xc0\xaf", "\\xc0\\xaf"},                   /* overlong */
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"},          /* surrogate */
        {"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"}, /* past U+10FFFF */
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct sp_buffer out = {0};
        sp_text_put_utf8(&out, cases[i][0]);
        assert_string_equal(out.data, cases[i][1]);
        assert_int_equal(sp_text_is_utf8(cases[i][0]), i < 2);
        sp_buffer_clear(&out);
    }
}

static void printable_text_is_harmless_and_measured(void **state)
{
    (void)state;
    static const struct {
        const char *text, *shown;
        int width;
    } cases[] = {
        {"a\n\x1b", "a\\x0a\\x1b", 9},
        {"\xc2\x9b", "\\u009b", 6},
        {"行列", "行列", 4},
        {"e\xcc\x81", "e\xcc\x81", 1},
        {"0123456789", "0123456789", 10},
        {"0123456789a", "0123456...", 10},
        {"行列行列行列", "行列行...", 9},
    };
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct sp_buffer out = {0};
        assert_int_equal(sp_text_put_printable(&out, cases[i].text, 10), cases[i].width);
        assert_string_equal(out.data, cases[i].shown);
        sp_buffer_clear(&out);
    }
}

static void numbers_are_short(void **state)
{
    (void)state;
    assert_string_equal(sp_format_count(0).text, "0");
    assert_string_equal(sp_format_count(INT64_MAX).text, "9,223,372,036,854,775,807");
    assert_string_equal(sp_format_time(42).text, "42 ns");
    assert_string_equal(sp_format_time(999700).text, "1.00 ms");
    assert_string_equal(sp_format_time(12345678).text, "12.3 ms");
    assert_string_equal(sp_format_time(86400e9).text, "86400 s");
    assert_string_equal(sp_format_bytes(3 << 19).text, "1.50 MiB");
    assert_string_equal(sp_format_value(0.123456).text, "0.1235");
    assert_string_equal(sp_format_value(12345.6).text, "12,346");
    assert_string_equal(sp_format_value(NAN).text, "-");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(malformed_utf8_is_escaped),
        cmocka_unit_test(printable_text_is_harmless_and_measured),
        cmocka_unit_test(numbers_are_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
