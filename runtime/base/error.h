/* Errors and warnings. Thread-safe.
 *
 * Throughout the project, a function that takes a struct sp_error returns 0, or -1 (or NULL) with
 * the cause in it. One that takes none returns -1 and sets errno. Destructors accept NULL. */
#ifndef SP_BASE_ERROR_H
#define SP_BASE_ERROR_H

#include <stddef.h>

#include "runtime/base/compiler.h"

struct sp_error {
    char text[2048]; /* for the user: no prefix, no final period or newline */
};

/* Sets the text and returns -1. The arguments may include the old text; "%m" works. */
int sp_fail(struct sp_error *error, const char *format, ...) SP_PRINTF(2);

/* Prints "scope-profiler: <text>" as one line on stderr. It keeps errno, uses neither stdio's
 * streams nor the heap, and cannot raise SIGPIPE. */
void sp_warn(const char *format, ...) SP_PRINTF(1);

/* Prints text on stderr as it is, with one write and as harmlessly as sp_warn(). */
void sp_print(const char *text, size_t size);

/* The descriptor that sp_warn() and sp_print() write to, or -1 for none. */
int sp_error_stream(void);

/* If this is set, sp_error_stream() returns its result. Each plugin has its own, which is set to
 * its loader's sp_error_stream(). */
extern int (*sp_find_error_stream)(void);

#endif
