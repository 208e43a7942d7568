#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "counters/likwid/markers.h"
#include "runtime/base/intern.h"

/* The others would upset likwid-perfctr's CSV, XML or Lua, or set off the hash below. */
static bool is_safe(unsigned char c)
{
    return c >= ' ' && c != 0x7F && !strchr(",%\"\\<>&|~", c);
}

void sp_marker_tag(const char *name, char tag[SP_MARKER_TAG_SIZE])
{
    enum { SUFFIX_SIZE = sizeof "~0123456789abcdef" };
    size_t whole = strlen(name);
    bool is_intact = whole > 0 && whole < SP_MARKER_TAG_SIZE;
    for (size_t i = 0; is_intact && i < whole; i++)
        is_intact = is_safe((unsigned char)name[i]);
    if (is_intact) {
        memcpy(tag, name, whole + 1);
        return;
    }
    size_t length = strnlen(name, SP_MARKER_TAG_SIZE - SUFFIX_SIZE);
    while (length > 0 && ((unsigned char)name[length] & 0xC0) == 0x80)
        length--; /* to the start of a UTF-8 character */
    memcpy(tag, name, length);
    for (size_t i = 0; i < length; i++)
        if (!is_safe((unsigned char)tag[i]))
            tag[i] = '_';
    snprintf(tag + length, SUFFIX_SIZE, "~%016" PRIx64, sp_hash(name, whole));
}
