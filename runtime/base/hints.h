/* MPI-IO hints as users give them: KEY=VALUE[,KEY=VALUE...]. No function keeps state. */
#ifndef SP_BASE_HINTS_H
#define SP_BASE_HINTS_H

#include <stdbool.h>

#include "runtime/base/error.h"

enum { SP_HINTS_SIZE = 1024 };

/* The key and the value are without the blanks around them, and empty if missing. */
struct sp_hint {
    char key[SP_HINTS_SIZE], value[SP_HINTS_SIZE];
};

/* Reads the hint at *cursor and moves past it. Returns false at the end. */
bool sp_hint_next(const char **cursor, struct sp_hint *hint);

/* Fails if a hint is malformed. The error's text is meant to follow the option's name. */
int sp_hints_check(const char *hints, struct sp_error *error);

#endif
