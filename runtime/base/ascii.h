/* Character classes and comparisons for ASCII. Those of <ctype.h> and <strings.h> follow the
 * application's locale: in a Turkish one, "I" is not the capital of "i". Thread-safe. */
#ifndef SP_BASE_ASCII_H
#define SP_BASE_ASCII_H

#include <stdbool.h>
#include <string.h>

static inline bool sp_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline char sp_to_lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

static inline char sp_to_upper(char c)
{
    return (char)(c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c);
}

static inline bool sp_is_letter(char c)
{
    return sp_to_lower(c) != sp_to_upper(c);
}

static inline bool sp_is_alphanumeric(char c)
{
    return sp_is_letter(c) || sp_is_digit(c);
}

static inline bool sp_is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

/* Compares at most `length` characters, as strncasecmp() does. */
static inline bool sp_starts_alike(const char *a, const char *b, size_t length)
{
    for (; length > 0 && (*a || *b); length--)
        if (sp_to_lower(*a++) != sp_to_lower(*b++))
            return false;
    return true;
}

/* Whether the two differ at most in case. */
static inline bool sp_is_alike(const char *a, const char *b)
{
    return sp_starts_alike(a, b, (size_t)-1);
}

/* Whether `piece` occurs in `text`, in any case. */
static inline bool sp_has_alike(const char *text, const char *piece)
{
    for (; *text; text++)
        if (sp_starts_alike(text, piece, strlen(piece)))
            return true;
    return false;
}

#endif
