#include "counters/group/names.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "runtime/base/ascii.h"

bool sp_name_starts(const char *name, const char *prefix)
{
    return sp_starts_alike(name, prefix, strlen(prefix));
}

bool sp_name_ends(const char *name, const char *suffix)
{
    size_t length = strlen(name);
    return length >= strlen(suffix) && sp_is_alike(name + length - strlen(suffix), suffix);
}

static int smaller(int a, int b)
{
    return a < b ? a : b;
}

int sp_name_distance(const char *name, const char *other)
{
    enum { LONGEST = 64 };
    int row[LONGEST + 1];
    size_t length = strlen(other);
    if (length > LONGEST || strlen(name) > LONGEST)
        return INT_MAX;
    for (size_t j = 0; j <= length; j++)
        row[j] = (int)j;
    for (; *name; name++) {
        int diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            int replaced = diagonal + (sp_to_upper(*name) != sp_to_upper(other[j - 1]));
            diagonal = row[j];
            row[j] = smaller(replaced, smaller(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

void sp_name_to_upper(char *name)
{
    for (; *name; name++)
        *name = sp_to_upper(*name);
}

char *sp_trim(char *text)
{
    text += strspn(text, " \t");
    size_t length = strlen(text);
    while (length > 0 && (text[length - 1] == ' ' || text[length - 1] == '\t'))
        text[--length] = '\0';
    return text;
}

void sp_append(char *text, size_t size, const char *format, ...)
{
    size_t length = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + length, size - length, format, arguments);
    va_end(arguments);
}
