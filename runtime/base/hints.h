/* MPI-IO hints as users give them: KEY=VALUE[,KEY=VALUE...]. No function keeps state. */
#ifndef SP_BASE_HINTS_H
#define SP_BASE_HINTS_H

#include <stdbool.h>

#include "runtime/base/error.h"

enum { SP_HINTS_SIZE = 1024 };

/* Both are without the blanks around them, and empty if missing. */
struct sp_hint {
    char key[SP_HINTS_SIZE], value[SP_HINTS_SIZE];
};

/* Reads the hint at *cursor and moves past it. Returns false at the end. */
bool sp_hint_next(const char **cursor, struct sp_hint *hint);

/* The error follows the option's name in a sentence. */
int sp_hints_check(const char *hints, struct sp_error *error);

#endif
