/* Puts the rows of a module's tables into a recording's journal. Thread-safe, not signal-safe and
 * not collective. */
#ifndef SP_RECORD_TABLES_H
#define SP_RECORD_TABLES_H

#include "runtime/journal/table_format.h"
#include "runtime/record/lane.h"

/* Folds a row into totals or a series, or appends it to a log. `cells` has one for each column, and
 * stays the caller's, as its strings do. `table` must be static, since its address identifies it.
 * A sealed recording is left alone, and a lack of memory becomes a note in the profile. The caller
 * must be doing the profiler's own work. */
void sp_table_add(struct sp_recording *recording, const struct sp_table_description *table,
                  const union sp_cell *cells);

/* The cell for the path that a lane is in now. `lane` is the calling thread's, or NULL for none. */
static inline union sp_cell sp_path_cell(const struct sp_lane *lane)
{
    if (!lane)
        return (union sp_cell){.path = {-1, -1}};
    return (union sp_cell){.path = {(int32_t)lane->block->id, (int32_t)lane->top->id}};
}

#endif
