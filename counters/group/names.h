/* Names of groups and events. They are ASCII, and are handled alike in every locale. Thread-safe.
 */
#ifndef SP_COUNTERS_NAMES_H
#define SP_COUNTERS_NAMES_H

#include <stdbool.h>
#include <stddef.h>

#include "runtime/base/ascii.h"
#include "runtime/base/compiler.h"

/* These two compare names, and ignore letter case. */
bool sp_name_starts(const char *name, const char *prefix);
bool sp_name_ends(const char *name, const char *suffix);

/* The number of edits between two names, ignoring letter case; large for very long ones. */
int sp_name_distance(const char *name, const char *other);

void sp_name_to_upper(char *name);

/* Cuts blanks off both ends, in place. */
char *sp_trim(char *text);

/* Appends to a string in a buffer of `size` bytes, as far as it fits. */
void sp_append(char *text, size_t size, const char *format, ...) SP_PRINTF(3);

#endif
