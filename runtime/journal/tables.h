/* Reads the tables of modules from a rank's journals. All of it belongs to the rank, as in rank.h.
 * Not thread-safe, not collective. */
#ifndef SP_JOURNAL_TABLES_H
#define SP_JOURNAL_TABLES_H

#include "runtime/journal/events.h"
#include "runtime/journal/snapshot.h"
#include "runtime/journal/table_format.h"

/* The rows that one journal has of a table. */
struct sp_rank_table {
    struct sp_rank_table *next;
    struct sp_table_description description;
    uint64_t row_count;

    struct sp_time_scale scale;
    int32_t *lanes; /* by id in the journal: the index in the rank, or -1 */
    size_t lane_count;
    struct sp_chunks chunks; /* of a log */
    union sp_cell *cells;    /* the rows that follow those chunks */
    size_t cell_count;
};

/* One journal, while its tables are added to its rank. */
struct sp_table_reading {
    struct sp_snapshot *snapshot;
    const struct sp_role *role; /* without an events file, logs and series have no rows */
    struct sp_time_scale scale;
    struct sp_rank *rank;
    size_t first_lane, end_lane;  /* the rank's lanes that have an id in this journal */
    int64_t end_ns;               /* its last sign of life, which a module's reader may move on */
    struct sp_rank_table *tables; /* the first that it has added, or NULL */
};

/* Adds the snapshot's tables. Returns false if one is of a sort that this version does not know. */
bool sp_tables_read(struct sp_table_reading *reading);

/* Both are for a module's reader. The first adds a row of totals or of a series, with strings as
 * pointers that last as long as the rank. The second adds a whole log. */
void sp_tables_add_row(struct sp_table_reading *reading, const struct sp_table_description *table,
                       const union sp_cell *cells);
void sp_tables_add_log(struct sp_table_reading *reading, const struct sp_table_description *table,
                       const struct sp_block *window);

static inline uint64_t sp_table_row_count(const struct sp_rank *rank,
                                          const struct sp_table_description *table)
{
    uint64_t count = 0;
    for (const struct sp_rank_table *own = rank->tables; own; own = own->next)
        count += sp_table_equals(&own->description, table) ? own->row_count : 0;
    return count;
}

/* Times are nanoseconds, as in rank.h. A path is an index in the rank's lanes and one in that
 * lane's paths, and a code address is a `number`: an index in the rank's stack frames. What is
 * unknown is -1, or "". */
typedef int sp_row_visitor(const union sp_cell *cells, void *context);

/* Visits the first `count` of the rows that the rank's journals have of a table, in bounded memory.
 * If the visitor returns -1, so does this, and it leaves the error alone. */
int sp_table_visit(const struct sp_rank *rank, const struct sp_table_description *table,
                   uint64_t count, sp_row_visitor *visitor, void *context, struct sp_error *error);

#endif
