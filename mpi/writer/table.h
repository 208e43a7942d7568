/* How the writer sees one table of a profile, and how its rows are handed over. */
#ifndef SP_WRITER_TABLE_H
#define SP_WRITER_TABLE_H

#include <stdbool.h>
#include <stddef.h>

#include "runtime/base/error.h"
#include "runtime/journal/table_format.h"

/* Takes one rank's rows of a table. Once it has failed it ignores them, so a producer need not
 * look.
 */
struct sp_sink {
    const struct sp_table *table;
    const struct sp_numbered_rank *numbered;
    /* Returns room for 1 to *count rows, and their number in *count; or NULL, which is a failure.
     * A sink without it only counts. */
    void *(*claim)(struct sp_sink *sink, size_t *count);
    struct sp_error *error; /* for a producer's own failure */
    int64_t row_count;
    bool has_failed;
};

/* Gives the sink its rank's rows, the same each time. */
typedef void sp_producer(struct sp_sink *sink);

enum sp_column_type { SP_INT32, SP_INT64, SP_FLOAT64, SP_TEXT, SP_KIND_OF_MESSAGE };

struct sp_column {
    const char *name;
    enum sp_column_type type;
    size_t offset;
};

struct sp_table {
    const char *name;
    const struct sp_column *columns; /* ends with a NULL name */
    size_t row_size;
    sp_producer *produce;                           /* NULL for what the index makes */
    const struct sp_table_description *description; /* of a module's table; else NULL */
    int id;                                         /* set only for a module's table */
    bool is_timeline; /* it grows with the run's length, so --max-size and --compress apply */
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
