#include "mpi/writer/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *sp_buffer_extend(struct sp_buffer *buffer, size_t size)
{
    if (buffer->failed)
        return NULL;
    if (size >= buffer->capacity - buffer->size) {
        size_t capacity = buffer->size + buffer->size / 2 + size + 64;
        char *data = realloc(buffer->data, capacity);
        if (!data) {
            buffer->failed = true;
            return NULL;
        }
        buffer->data = data;
        buffer->capacity = capacity;
    }
    char *added = memset(buffer->data + buffer->size, 0, size + 1);
    buffer->size += size;
    return added;
}

void sp_buffer_put(struct sp_buffer *buffer, const void *data, size_t size)
{
    void *added = sp_buffer_extend(buffer, size);
    if (added && size)
        memcpy(added, data, size);
}

void sp_buffer_put_number(struct sp_buffer *buffer, int64_t number)
{
    sp_buffer_put(buffer, &number, sizeof number);
}

void sp_buffer_put_text(struct sp_buffer *buffer, const char *text)
{
    sp_buffer_put(buffer, text, strlen(text) + 1);
}

void sp_buffer_print(struct sp_buffer *buffer, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        buffer->failed = true;
        return;
    }
    sp_buffer_put(buffer, text, (size_t)length);
    free(text);
}

const char *sp_buffer_text(const struct sp_buffer *buffer)
{
    return buffer->size ? buffer->data : "";
}

void sp_buffer_clear(struct sp_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct sp_buffer){0};
}

void sp_take(const char **cursor, void *data, size_t size)
{
    memcpy(data, *cursor, size);
    *cursor += size;
}

int64_t sp_take_number(const char **cursor)
{
    int64_t number;
    sp_take(cursor, &number, sizeof number);
    return number;
}

const char *sp_take_text(const char **cursor)
{
    const char *text = *cursor;
    *cursor += strlen(text) + 1;
    return text;
}

int sp_out_of_memory(struct sp_error *error)
{
    sp_fail(error, "out of memory");
    return -1;
}
