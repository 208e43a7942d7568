/* What a module adds to the reading of journals; description.h says what a module is. Both
 * operations may be NULL. Not thread-safe, not collective. */
#ifndef SP_MODULES_READER_H
#define SP_MODULES_READER_H

#include "runtime/journal/tables.h"

struct sp_module_reader {
    /* Turns a block of the module's own encoding, or of an earlier format, into rows. Returns
     * false if the block is not this module's. */
    bool (*read_block)(struct sp_table_reading *reading, const struct sp_block *block);
    /* Once the rank has all its journals: adds notes on what was asked for and is missing. */
    void (*explain)(struct sp_rank *rank, const struct sp_options *options);
};

#endif
