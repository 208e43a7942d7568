/* Growing byte buffers, for messages, rows and text. Not thread-safe. */
#ifndef SP_WRITER_BUFFER_H
#define SP_WRITER_BUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "runtime/base/error.h"

/* All zeros is an empty buffer. Once memory has run out it ignores additions, so one look at
 * `failed` after a series of them is enough. A NUL follows the data. */
struct sp_buffer {
    char *data;
    size_t size, capacity;
    bool failed;
};

/* Adds `size` zero bytes and returns them, or NULL. */
void *sp_buffer_extend(struct sp_buffer *buffer, size_t size);

void sp_buffer_put(struct sp_buffer *buffer, const void *data, size_t size);
void sp_buffer_put_number(struct sp_buffer *buffer, int64_t number);

/* Adds a string with its NUL. */
void sp_buffer_put_text(struct sp_buffer *buffer, const char *text);

/* Adds text without a NUL, so that it runs on. */
void sp_buffer_print(struct sp_buffer *buffer, const char *format, ...) SP_PRINTF(2);

/* The content as a string; "" if there is none. */
const char *sp_buffer_text(const struct sp_buffer *buffer);

/* Frees the content and leaves an empty buffer. */
void sp_buffer_clear(struct sp_buffer *buffer);

/* Read back what was put, and move *cursor past it. The bytes are our own, so they are trusted. */
void sp_take(const char **cursor, void *data, size_t size);
int64_t sp_take_number(const char **cursor);
const char *sp_take_text(const char **cursor);

/* Sets the error for exhausted memory and returns -1. */
int sp_out_of_memory(struct sp_error *error);

#endif
