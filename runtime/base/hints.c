#include "runtime/base/hints.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n"

static void take_until(const char **cursor, const char *ends, char word[SP_HINTS_SIZE])
{
    const char *start = *cursor + strspn(*cursor, BLANKS);
    size_t length = strcspn(start, ends);
    *cursor = start + length;
    while (length > 0 && strchr(BLANKS, start[length - 1]))
        length--;
    snprintf(word, SP_HINTS_SIZE, "%.*s", (int)length, start);
}

bool sp_hint_next(const char **cursor, struct sp_hint *hint)
{
    *cursor += strspn(*cursor, "," BLANKS);
    if (!**cursor)
        return false;
    take_until(cursor, "=,", hint->key);
    *cursor += **cursor == '=';
    take_until(cursor, ",", hint->value);
    return true;
}

/* MPI libraries read "4M" as 4, and some divide by these numbers unchecked. */
static int check_number(const struct sp_hint *hint, struct sp_error *error)
{
    static const struct {
        const char *key;
        long least;
    } numbers[] = {{"cb_buffer_size", 65536}, {"cb_nodes", 1},        {"striping_factor", 1},
                   {"striping_unit", 65536},  {"stripe_size", 65536}, {"stripe_width", 1}};
    char *end;
    long number = strtol(hint->value, &end, 10);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        if (strcmp(hint->key, numbers[i].key) == 0 &&
            (*end || number < numbers[i].least || number > INT_MAX))
            return sp_fail(error, "needs a plain number from %ld to %d for %s, not '%s'",
                           numbers[i].least, INT_MAX, hint->key, hint->value);
    return 0;
}

int sp_hints_check(const char *hints, struct sp_error *error)
{
    struct sp_hint hint;
    for (const char *cursor = hints; sp_hint_next(&cursor, &hint);) {
        if (!*hint.key || !*hint.value || strpbrk(hint.key, BLANKS) || strchr(hint.value, '='))
            return sp_fail(error, "must be KEY=VALUE, with commas between them, not '%s'", hints);
        if (check_number(&hint, error) < 0)
            return -1;
    }
    return 0;
}
