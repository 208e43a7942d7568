/* One option of a run, as a row of the table in options.h. */
#ifndef SP_BASE_OPTION_H
#define SP_BASE_OPTION_H

#include <stddef.h>

enum sp_option_kind {
    SP_OPTION_FLAG,
    SP_OPTION_TEXT,
    SP_OPTION_LIST,  /* text; repeating the flag adds to it */
    SP_OPTION_HINTS, /* such a list, of KEY=VALUE */
    SP_OPTION_CHOICE,
    SP_OPTION_SIZE,
    SP_OPTION_SECONDS,
    SP_OPTION_RATE, /* a switch that may have a number */
};

struct sp_option {
    const char *name; /* "max-size" is --max-size and SCOPE_PROFILER_MAX_SIZE */
    char letter;      /* 0 if it has no short flag */
    enum sp_option_kind kind;
    const char *argument; /* for help; a choice's values, separated by '|' */
    const char *help;
    size_t offset, size; /* of its field */
};

#endif
