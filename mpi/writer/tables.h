/* The tables of a profile. docs/file-format.md says what their columns mean. */
#ifndef SP_WRITER_TABLES_H
#define SP_WRITER_TABLES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "mpi/writer/row_types.h"
#include "runtime/base/error.h"

#define SP_FORMAT_NAME "scope-profiler"
enum { SP_FORMAT_VERSION = 1 };

enum sp_column_type { SP_INT32, SP_INT64, SP_FLOAT64, SP_TEXT, SP_KIND_OF_MESSAGE };

struct sp_column {
    const char *name;
    enum sp_column_type type;
    size_t offset;
};

struct sp_part;

struct sp_table {
    const char *name;
    const struct sp_column *columns; /* ends with a NULL name */
    size_t row_size;
    /* Of a shared table: gives one rank's rows to the sink, the same each time. */
    int (*produce)(const struct sp_part *part, struct sp_sink *sink, struct sp_error *error);
};

extern const struct sp_table sp_tables[SP_TABLES];

#endif
