/* A module is one measurement. Its folder has a local.mk, which Makefile.am includes, and:
 *     description.c  sp_NAME_description: its options and tables; see below
 *     other files    sp_NAME_module: what it does in a job; see module.h
 *     reader.c       sp_NAME_reader, only if its rows need more than copying; see reader.h
 *
 * Every part of the profiler links the descriptions, so they are constant data and call nothing. */
#ifndef SP_MODULES_DESCRIPTION_H
#define SP_MODULES_DESCRIPTION_H

#include "runtime/base/option.h"
#include "runtime/journal/table_format.h"

enum { SP_OPTIONS_PER_MODULE = 4, SP_TABLES_PER_MODULE = 8 };

struct sp_module_description {
    /* Each is a flag, a choice, seconds or a rate, and is 0 by default. Its place is left out.
     * sp_options_number() gives its value. */
    struct sp_option options[SP_OPTIONS_PER_MODULE];
    /* Every profile has these tables, if only without rows. */
    const struct sp_table_description *tables[SP_TABLES_PER_MODULE];

    /* The rest applies while the first option is not 0. */
    const char *preload; /* a plugin that scope-launch preloads, or NULL */
    bool samples_stacks; /* so a process is recorded even if it has no regions */
};

#endif
