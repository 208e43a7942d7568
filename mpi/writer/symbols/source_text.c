#include "mpi/writer/symbols/source_text.h"

#include <fnmatch.h>
#include <iconv.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "runtime/base/files.h"

enum { MAX_ENCODING = 32 };

/* Python and the compilers end a line at LF, CR LF or CR. */
static const char *next_line(const char *text)
{
    text += strcspn(text, "\r\n");
    return text + (text[0] == '\r' && text[1] == '\n' ? 2 : *text != '\0');
}

/* PEP 263: a comment with "coding:" or "coding=" in the first two lines, before any code. */
static bool find_encoding(const char *text, char name[MAX_ENCODING])
{
    for (int line = 0; line < 2; line++, text = next_line(text)) {
        const char *end = text + strcspn(text, "\r\n");
        const char *at = text + strspn(text, " \t\f");
        if (at < end && *at != '#')
            return false;
        for (; (at = memmem(at, (size_t)(end - at), "coding", 6)); at += 6)
            if ((at[6] == ':' || at[6] == '=') &&
                sscanf(at + 7 + strspn(at + 7, " \t"), "%31[-A-Za-z0-9_.]", name) == 1)
                return true;
    }
    return false;
}

/* Without its punctuation, iconv knows most names that Python does. */
static const char *name_for_iconv(char *name)
{
    static const char *const others[][2] = {{"latin1[!0-9]*", "latin1"}, {"isolatin1*", "latin1"},
                                            {"latin", "latin1"},         {"latin9", "iso885915"},
                                            {"macroman", "macintosh"},   {"s*jis", "cp932"},
                                            {"windows125?", NULL}};
    size_t length = 0;
    for (const char *at = name; *at; at++)
        if (*at != '-' && *at != '_')
            name[length++] = *at;
    name[length] = '\0';
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        if (fnmatch(others[i][0], name, FNM_CASEFOLD) == 0)
            return others[i][1] ? others[i][1] : memcpy(name + strlen("windo"), "cp", 2);
    return name;
}

/* If that fails the bytes stay, and are escaped later. */
static void decode(struct sp_buffer *content)
{
    char name[MAX_ENCODING];
    if (!find_encoding(sp_buffer_text(content), name))
        return;
    iconv_t converter = iconv_open("UTF-8", name_for_iconv(name));
    if ((intptr_t)converter == -1)
        return;
    struct sp_buffer decoded = {0};
    char *in = content->data;
    size_t left = strlen(in);
    size_t room = 4 * left;
    char *out = sp_buffer_extend(&decoded, room + 1);
    if (out && iconv(converter, &in, &left, &out, &room) != SIZE_MAX) {
        sp_buffer_clear(content);
        *content = decoded;
    } else {
        sp_buffer_clear(&decoded);
    }
    iconv_close(converter);
}

static void read_source(struct sp_buffer *content, const char *path)
{
    enum { MAX_SIZE = 4 << 20 };
    struct stat status;
    if (*path != '/' || stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
        status.st_size > MAX_SIZE)
        return;
    char *text = sp_buffer_extend(content, (size_t)status.st_size + 1);
    if (text) {
        sp_read_text(path, text, content->size);
        decode(content);
    }
}

const char *sp_source_text(struct sp_source_files *files, const char *path, int line)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    uint32_t known = files->paths.count;
    int32_t number = line > 0 ? sp_intern_add(&files->paths, path, strlen(path)) : -1;
    struct sp_buffer *fresh =
        number == (int32_t)known ? sp_buffer_extend(&files->contents, sizeof *fresh) : NULL;
    if (fresh)
        read_source(fresh, path);
    if (number < 0 || files->contents.failed)
        return "";
    const char *text = sp_buffer_text((const struct sp_buffer *)files->contents.data + number);
    if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
        text += strlen(byte_order_mark);
    for (; line > 1 && *text; line--)
        text = next_line(text);
    size_t length = strcspn(text, "\r\n");
    /* A long line is cut between two characters. */
    if (length >= sizeof files->line)
        for (length = sizeof files->line - 1; length > 0 && (text[length] & 0xc0) == 0x80;)
            length--;
    snprintf(files->line, sizeof files->line, "%.*s", (int)length, text);
    return files->line;
}

void sp_source_files_clear(struct sp_source_files *files)
{
    struct sp_buffer *contents = (struct sp_buffer *)files->contents.data;
    for (size_t i = 0; i < files->contents.size / sizeof *contents; i++)
        sp_buffer_clear(&contents[i]);
    sp_buffer_clear(&files->contents);
    sp_intern_clear(&files->paths);
}
