#include "mpi/writer/text.h"

#include <stdio.h>
#include <string.h>
#include <wchar.h>

/* Returns the length of the character at `text`, or 0 if it is malformed. */
static size_t decode(const char *text, uint32_t *code)
{
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *code = bytes[0];
    if (*code < 0x80)
        return 1;
    if (*code < 0xc0 || *code >= 0xf8)
        return 0;
    size_t length = 2 + (size_t)(*code >= 0xe0) + (size_t)(*code >= 0xf0);
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3f);
    }
    bool is_surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < smallest[length] || *code > 0x10ffff || is_surrogate ? 0 : length;
}

bool sp_text_is_utf8(const char *text)
{
    uint32_t code;
    for (size_t length; *text; text += length)
        if ((length = decode(text, &code)) == 0)
            return false;
    return true;
}

void sp_text_put_utf8(struct sp_buffer *out, const char *text)
{
    while (*text) {
        uint32_t code;
        size_t length = decode(text, &code);
        if (length)
            sp_buffer_put(out, text, length);
        else
            sp_buffer_print(out, "\\x%02x", (unsigned char)*text);
        text += length ? length : 1;
    }
}

/* Beyond ASCII: the C1 controls, line separators, and changes of writing direction. */
static bool steers_terminal(uint32_t code)
{
    return (code >= 0x80 && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

struct glyph {
    char shown[12];
    int width;
};

static struct glyph next_glyph(const char **text)
{
    struct glyph glyph = {"", 0};
    uint32_t code;
    size_t length = decode(*text, &code);
    if (length == 0 || code < ' ' || code == 0x7f) {
        glyph.width = snprintf(glyph.shown, sizeof glyph.shown, "\\x%02x", (unsigned char)**text);
    } else if (steers_terminal(code)) {
        glyph.width = snprintf(glyph.shown, sizeof glyph.shown, "\\u%04x", code);
    } else {
        memcpy(glyph.shown, *text, length);
        int width = wcwidth((wchar_t)code);
        glyph.width = width < 0 ? 1 : width;
    }
    *text += length ? length : 1;
    return glyph;
}

static bool fits(const char *text, int max_width)
{
    while (*text && max_width >= 0)
        max_width -= next_glyph(&text).width;
    return max_width >= 0;
}

int sp_text_put_printable(struct sp_buffer *out, const char *text, int max_width)
{
    const char *ending = fits(text, max_width) ? "" : "...";
    int width = (int)strlen(ending);
    while (*text) {
        struct glyph glyph = next_glyph(&text);
        if (width + glyph.width > max_width)
            break;
        sp_buffer_put(out, glyph.shown, strlen(glyph.shown));
        width += glyph.width;
    }
    sp_buffer_put(out, ending, strlen(ending));
    return width;
}
