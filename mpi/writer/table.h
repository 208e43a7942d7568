/* How the writer sees one table of a profile, and how its rows are handed over. */
#ifndef SP_WRITER_TABLE_H
#define SP_WRITER_TABLE_H

#include <stdbool.h>
#include <stddef.h>

#include "runtime/base/error.h"
#include "runtime/journal/table_format.h"

/* Takes the rows that a table's `produce` gives. */
struct sp_sink {
    /* Returns room for 1 to *count rows, and their number in *count. The caller fills them all.
     * NULL means that the write has failed. */
    void *(*claim)(struct sp_sink *sink, size_t *count);
    const struct sp_table *table;
};

enum sp_column_type { SP_INT32, SP_INT64, SP_FLOAT64, SP_TEXT, SP_KIND_OF_MESSAGE };

struct sp_column {
    const char *name;
    enum sp_column_type type;
    size_t offset;
};

struct sp_numbered_rank;

struct sp_table {
    const char *name;
    const struct sp_column *columns; /* ends with a NULL name */
    size_t row_size;
    /* Gives one rank's rows to the sink, the same each time. NULL for what the index makes. */
    int (*produce)(const struct sp_numbered_rank *numbered, struct sp_sink *sink,
                   struct sp_error *error);
    bool is_timeline; /* it grows with the run's length, so --max-size and --compress apply */

    /* Only for a module's table. */
    const struct sp_table_description *description;
    int id;
};

/* Whether each member writes its own rows. Parallel HDF5 cannot do that with strings. */
static inline bool sp_table_is_shared(const struct sp_table *table)
{
    for (const struct sp_column *column = table->columns; column->name; column++)
        if (column->type == SP_TEXT)
            return false;
    return table->produce != NULL;
}

#endif
