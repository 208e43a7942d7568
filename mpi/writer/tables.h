/* The tables of a profile. docs/file-format.md says what their columns mean. */
#ifndef SP_WRITER_TABLES_H
#define SP_WRITER_TABLES_H

#include "mpi/writer/row_types.h"

#define SP_FORMAT_NAME "scope-profiler"
enum { SP_FORMAT_VERSION = 1 };

extern const struct sp_table sp_tables[SP_TABLES];

#endif
