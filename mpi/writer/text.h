/* Users' bytes as text for the file and for the terminal. Thread-safe. */
#ifndef SP_WRITER_TEXT_H
#define SP_WRITER_TEXT_H

#include <stdbool.h>

#include "mpi/writer/buffer.h"

bool sp_text_is_utf8(const char *text);

/* Adds `text` as valid UTF-8: each byte that is not becomes \xNN. */
void sp_text_put_utf8(struct sp_buffer *out, const char *text);

/* Adds `text` as valid UTF-8, and escapes all that could steer a terminal. Text wider than
 * `max_width` columns ends in "...". Returns the columns used, which the calling thread's locale
 * decides. */
int sp_text_put_printable(struct sp_buffer *out, const char *text, int max_width);

#endif
